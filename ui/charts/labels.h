#pragma once

#include <QLineF>
#include <QRectF>

#include <span>
#include <vector>

namespace ingot::ui {

struct WantedLabel {
    QPointF dot;
    QSizeF size;
};

struct PlacedLabel {
    QRectF rect;
    QLineF leader; ///< From its dot.
};

/// A place for every label, as near its dot as it can be without covering a dot, a label or a leader.
std::vector<PlacedLabel> placeLabels(std::span<const WantedLabel> labels, const QRectF& room);

} // namespace ingot::ui
