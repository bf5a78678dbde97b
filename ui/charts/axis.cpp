#include "ui/charts/axis.h"

#include "ui/charts/chart.h"
#include "ui/document/text.h"
#include "ui/widgets/theme.h"

#include <QPainter>

#include <cmath>

namespace ingot::ui {
namespace {

double labelHeight() {
    return QFontMetricsF(smallFont()).height();
}

} // namespace

Range Range::padded(double share) const {
    const double fallback = low == 0 ? 1 : std::abs(low) / 10;
    const double margin = span() > 0 ? span() * share : fallback;
    return {low - margin, high + margin};
}

std::vector<double> Axis::ticks(double spacing) const {
    const double least = std::max(whole ? 1.0 : 0.0, range.span() / unit * spacing / std::abs(to - from));
    if (!std::isnormal(least)) {
        return {};
    }
    const double power = std::pow(10, std::floor(std::log10(least)));
    double step = 10 * power;
    for (const double multiple : {5, 2, 1}) {
        step = multiple * power >= least ? multiple * power : step;
    }
    step *= unit;
    std::vector<double> values;
    const double first = std::ceil(range.low / step);
    for (int i = 0; i < 100 && (first + i) * step <= range.high; ++i) {
        values.push_back((first + i) * step + 0.0); // Adding zero turns -0 into 0.
    }
    return values;
}

Axis numberAxis() {
    return {.format = [](double value) { return formatNumber(value); }};
}

Axis wholeAxis() {
    return {.format = numberAxis().format, .whole = true};
}

Axis decibelAxis() {
    return {.format = [](double sqnr) { return formatNumber(sqnr) + " dB"; }};
}

QRectF plotWithin(const QRectF& area) {
    return area.adjusted(std::ceil(labelHeight() * 3.7), 4, -8, -std::ceil(labelHeight()) - 6);
}

void drawAxes(QPainter& painter, const Axis& x, const Axis& y) {
    const double height = labelHeight();
    for (const double value : y.ticks(height * 1.7)) {
        const double at = std::round(y.toPixel(value));
        painter.fillRect(QRectF(x.from, at, x.to - x.from, 1), translucent(theme().line, 0.5F));
        drawLabel(painter, {0, at - height / 2, x.from - 6, height}, Qt::AlignRight, textOf(y.format(value)),
                  theme().muted);
    }
    painter.fillRect(QRectF(x.from, y.from, x.to - x.from, 1), theme().line);
    double taken = 0;
    for (const double value : x.ticks(height * 3.2)) {
        const QString text = textOf(x.format(value));
        const double at = std::round(x.toPixel(value));
        const double wide = painter.fontMetrics().horizontalAdvance(text) + 8;
        const QRectF label(std::min(at - wide / 2, x.to + 12 - wide), y.from + 5, wide, height);
        painter.fillRect(QRectF(at, y.from, 1, 4), theme().line);
        if (label.left() >= taken) {
            drawLabel(painter, label, Qt::AlignHCenter, text, theme().muted);
            taken = label.right();
        }
    }
}

} // namespace ingot::ui
