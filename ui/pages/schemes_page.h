#pragma once

#include "core/convert/trials.h"
#include "ui/pages/page.h"

namespace ingot::ui {

class TableView;
class XyChart;

/// Every conversion that the runtime allows, tried on the selection. Choosing one makes it the draft.
class SchemesPage : public Page {
public:
    explicit SchemesPage(Document& document);

private:
    void refresh() override;
    void tryAll(std::uint64_t mostMeasured);
    void offerMeasuring();
    void showTrials(std::vector<Trial> trials);
    void choose(std::size_t trial);
    void markDraft();

    Plan triedFor_;
    std::vector<Trial> trials_;
    XyChart* plot_;
    TableView* table_;
    QPushButton* measure_;
};

} // namespace ingot::ui
