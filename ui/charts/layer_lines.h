#pragma once

#include "core/convert/layer_series.h"
#include "ui/charts/xy_chart.h"

namespace ingot::ui {

/// A line against layer number for each of the ten largest kinds of tensor. One whose measure is not finite is left
/// out. Of a layer's experts, the one that stands out speaks for all: the furthest from zero, or with `leastStandsOut`
/// the least.
std::vector<XyChart::Series> linesByLayer(std::span<const LayerSeries> kinds,
                                          const std::function<double(std::size_t tensor)>& measure,
                                          bool leastStandsOut = false);

} // namespace ingot::ui
