#pragma once

#include "core/analysis/patch.h"

#include <QRectF>

namespace ingot::ui {

/// Which part of a matrix a pane shows. Zoomed out, the matrix is stretched to fill the pane; zooming in enlarges
/// the tighter direction first, until cells have the shape of a number.
class Viewport {
public:
    Viewport() = default;
    Viewport(std::uint64_t rows, std::uint64_t cols) : matrix_(static_cast<double>(cols), static_cast<double>(rows)) {}

    void resize(QSizeF pane);
    void zoom(double factor, QPointF about);
    void pan(QPointF pixels);
    void showAll();
    /// Zooms in on one element until values can be read.
    void focusOn(std::uint64_t row, std::uint64_t col);

    /// The size of one element, in pixels.
    [[nodiscard]] QSizeF cell() const;
    [[nodiscard]] QRectF toPixels(const Rect& area) const;
    /// The one element at a point of the pane.
    [[nodiscard]] Rect elementAt(QPointF position) const;
    /// What is in view, in cells that are large enough to see. Their steps are powers of two and their corners
    /// multiples of those, so that panning never changes a cell's colour.
    [[nodiscard]] Sampling sampling() const;

private:
    [[nodiscard]] double leastZoom() const;
    void keepInside();

    QSizeF matrix_{1, 1};
    QSizeF pane_{1, 1};
    double zoom_ = 0; ///< The height of a cell that needs no stretching.
    QPointF corner_;  ///< The column and row at the pane's top left.
};

} // namespace ingot::ui
