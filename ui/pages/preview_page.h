#pragma once

#include "core/analysis/preview.h"
#include "ui/pages/page.h"

namespace ingot::ui {

class OutputsView;
class PairView;
class TableView;
struct Effect;

/// What the draft, or else the plan, does to the selection: decoded from the bytes that an export would write.
class PreviewPage : public Page {
public:
    explicit PreviewPage(Document& document);

private:
    void refresh() override;
    void previewWeights();
    void offerOutputs();
    void showEffect(const std::shared_ptr<const Effect>& effect);
    /// The facts of a tensor that changes; for one that does not, shows a notice instead.
    QString describeOne(const Effect& effect);
    /// Runs on the worker.
    void measure(const std::shared_ptr<const Effect>& effect, ErrorMeter& meter, const Task::Post& post);
    void fillTable(const std::shared_ptr<const Effect>& effect, std::vector<Difference> differences);
    [[nodiscard]] QString status() const;

    std::pair<std::optional<Rule>, Options> tried_; ///< The draft at the last refresh, and its options.
    CheckpointPtr prepared_;                        ///< The model whose tensors the table lists.
    TableView* table_;
    PairView* pair_;
    OutputsView* outputs_;
    bool awaitsTuning_ = false;
};

} // namespace ingot::ui
