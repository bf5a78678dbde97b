#pragma once

#include <QRectF>
#include <QString>

#include <functional>

class QPainter;

namespace ingot::ui {

struct Range {
    double low = 0;
    double high = 1;

    [[nodiscard]] double span() const { return high - low; }
    /// Wider at each end by a share of itself; never empty.
    [[nodiscard]] Range padded(double share) const;
};

/// Maps a range of values onto pixels.
struct Axis {
    Range range;
    double from = 0; ///< The pixel of the low end.
    double to = 1;
    std::function<std::string(double)> format;
    double unit = 1;    ///< Ticks are round multiples of this.
    bool whole = false; ///< Ticks are whole multiples.

    [[nodiscard]] double toPixel(double value) const { return from + (value - range.low) / range.span() * (to - from); }
    [[nodiscard]] double toValue(double pixel) const { return range.low + (pixel - from) / (to - from) * range.span(); }
    /// Round values, at least `spacing` pixels apart.
    [[nodiscard]] std::vector<double> ticks(double spacing) const;
};

Axis numberAxis();
/// For layers, and other things that are counted.
Axis wholeAxis();
Axis decibelAxis();

/// What is left of a chart's area inside the axes' labels.
QRectF plotWithin(const QRectF& area);
/// Draws the labels of both axes, and grid lines across.
void drawAxes(QPainter& painter, const Axis& x, const Axis& y);

} // namespace ingot::ui
