#pragma once

#include "core/convert/layer_series.h"
#include "ui/pages/page.h"

namespace ingot::ui {

class XyChart;

/// A statistic or the planned error against depth, so that the odd layer stands out.
class LayersPage : public Page {
public:
    explicit LayersPage(Document& document);

private:
    void refresh() override;
    void plot();
    void markSelection();
    [[nodiscard]] bool showsError() const;
    [[nodiscard]] double measureOf(std::size_t tensor) const;

    std::optional<std::vector<LayerSeries>> series_;
    QComboBox* measure_;
    XyChart* chart_;
};

} // namespace ingot::ui
