#include "ui/charts/viewport.h"

#include <bit>
#include <cmath>

namespace ingot::ui {
namespace {

constexpr double cellAspect = 2.4;
constexpr double readableZoom = 38;
constexpr double mostZoom = 64;
constexpr double leastCellPixels = 2;

std::uint64_t stepFor(double pixels) {
    return std::bit_ceil(static_cast<std::uint64_t>(std::ceil(leastCellPixels / pixels)));
}

std::uint64_t elementOf(double position, double extent) {
    return static_cast<std::uint64_t>(std::clamp(position, 0.0, extent - 1));
}

} // namespace

void Viewport::resize(QSizeF pane) {
    pane_ = pane.expandedTo({1, 1});
    keepInside();
}

double Viewport::leastZoom() const {
    return std::min(pane_.width() / matrix_.width() / cellAspect, pane_.height() / matrix_.height());
}

QSizeF Viewport::cell() const {
    return QSizeF(pane_.width() / matrix_.width(), pane_.height() / matrix_.height())
        .expandedTo({zoom_ * cellAspect, zoom_});
}

void Viewport::zoom(double factor, QPointF about) {
    const QSizeF before = cell();
    const double wanted = std::min(mostZoom, std::max(zoom_, leastZoom()) * factor);
    zoom_ = wanted > leastZoom() ? wanted : 0;
    pan({about.x() * (1 - cell().width() / before.width()), about.y() * (1 - cell().height() / before.height())});
}

void Viewport::pan(QPointF pixels) {
    corner_ -= QPointF(pixels.x() / cell().width(), pixels.y() / cell().height());
    keepInside();
}

void Viewport::showAll() {
    zoom_ = 0;
    keepInside();
}

void Viewport::focusOn(std::uint64_t row, std::uint64_t col) {
    zoom_ = readableZoom;
    corner_ = {static_cast<double>(col) + 0.5, static_cast<double>(row) + 0.5};
    pan({pane_.width() / 2, pane_.height() / 2});
}

void Viewport::keepInside() {
    corner_ = {std::max(0.0, std::min(corner_.x(), matrix_.width() - pane_.width() / cell().width())),
               std::max(0.0, std::min(corner_.y(), matrix_.height() - pane_.height() / cell().height()))};
}

QRectF Viewport::toPixels(const Rect& area) const {
    const QSizeF size = cell();
    return {(static_cast<double>(area.col) - corner_.x()) * size.width(),
            (static_cast<double>(area.row) - corner_.y()) * size.height(),
            static_cast<double>(area.cols) * size.width(), static_cast<double>(area.rows) * size.height()};
}

Rect Viewport::elementAt(QPointF position) const {
    return {elementOf(corner_.y() + position.y() / cell().height(), matrix_.height()),
            elementOf(corner_.x() + position.x() / cell().width(), matrix_.width()), 1, 1};
}

Sampling Viewport::sampling() const {
    const Rect first = elementAt({});
    const Rect last = elementAt({pane_.width(), pane_.height()});
    const std::uint64_t stepRows = stepFor(cell().height());
    const std::uint64_t stepCols = stepFor(cell().width());
    const std::uint64_t row = first.row - first.row % stepRows;
    const std::uint64_t col = first.col - first.col % stepCols;
    const auto endRow = std::min(roundUp(last.row + 1, stepRows), static_cast<std::uint64_t>(matrix_.height()));
    const auto endCol = std::min(roundUp(last.col + 1, stepCols), static_cast<std::uint64_t>(matrix_.width()));
    return {{row, col, endRow - row, endCol - col}, stepRows, stepCols};
}

} // namespace ingot::ui
