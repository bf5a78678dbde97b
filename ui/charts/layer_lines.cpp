#include "ui/charts/layer_lines.h"

#include "ui/document/text.h"

#include <cmath>

namespace ingot::ui {

std::vector<XyChart::Series> linesByLayer(std::span<const LayerSeries> kinds,
                                          const std::function<double(std::size_t tensor)>& measure,
                                          bool leastStandsOut) {
    constexpr std::size_t mostLines = 10;
    std::vector<XyChart::Series> lines;
    for (const LayerSeries& kind : kinds) {
        std::vector<XyChart::Point> points;
        for (const auto& [layer, tensor] : kind.members) {
            const XyChart::Point point{static_cast<double>(layer), measure(tensor), tensor};
            if (!std::isfinite(point.y)) {
                continue;
            }
            if (points.empty() || points.back().x != point.x) {
                points.push_back(point);
            } else if (leastStandsOut ? point.y < points.back().y : std::abs(point.y) > std::abs(points.back().y)) {
                points.back() = point;
            }
        }
        if (!points.empty() && lines.size() < mostLines) {
            lines.push_back({textOf(kind.name), std::move(points)});
        }
    }
    return lines;
}

} // namespace ingot::ui
