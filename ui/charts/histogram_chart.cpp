#include "ui/charts/histogram_chart.h"

#include "ui/document/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/theme.h"

#include <QPainter>
#include <QWheelEvent>

#include <cmath>

namespace ingot::ui {
namespace {

constexpr double binWidth = 4;

std::string formatTally(double count) {
    constexpr std::array units{"", " K", " M", " B", " T"};
    std::size_t unit = 0;
    for (; count > 999.5 && unit + 1 < units.size(); ++unit) {
        count /= 1000;
    }
    return formatNumber(count, 3) + units[unit];
}

} // namespace

HistogramChart::HistogramChart(const QString& title)
    : Chart(title), logScale_(makeCheckBox("Log", "A log scale shows rare values; a linear one, the bulk.")) {
    setAccessibleDescription("Plus and minus zoom, the arrow keys pan, and 0 shows everything.");
    setCorner(logScale_);
    logScale_->setChecked(true);
    connect(logScale_, &QCheckBox::toggled, this, &HistogramChart::resetRange);
}

void HistogramChart::setSeries(std::vector<Series> series) {
    series_ = std::move(series);
    setEmptyText(std::erase_if(series_, [](const Series& one) { return one.distribution.empty(); }) > 0
                     ? "There are no finite values."
                     : "");
    resetRange();
}

void HistogramChart::setLevels(std::vector<double> levels) {
    levels_ = std::move(levels);
    update();
}

void HistogramChart::resetRange() {
    if (isEmpty()) {
        return;
    }
    const Distribution& first = series_.front().distribution;
    Range all{first.low(), first.high()};
    for (const Series& series : series_) {
        all = {std::min(all.low, series.distribution.low()), std::max(all.high, series.distribution.high())};
    }
    constexpr double widest = std::numeric_limits<double>::max() / 4;
    whole_ = Range{std::max(all.low, -widest), std::min(all.high, widest)}.padded(0.02);
    const Range bulk = Range{first.near(0.001), first.near(0.999)}.padded(0.15);
    showRange(logScale_->isChecked() ? whole_ : bulk);
}

void HistogramChart::showRange(Range wanted) {
    const double span = std::min(wanted.span(), whole_.span());
    const double low = std::max(whole_.low, std::min(wanted.low, whole_.high - span));
    range_ = {low, low + span};
    counts_.clear();
    update();
}

void HistogramChart::zoom(double factor, double about) {
    if (factor > 1 || range_.span() > std::max(std::abs(about) * 1e-6, whole_.span() * 1e-45)) {
        showRange({about - (about - range_.low) * factor, about + (range_.high - about) * factor});
    }
}

void HistogramChart::recount() {
    // An odd number puts zero in the middle of a bin when the range is symmetric.
    const auto bins = static_cast<std::size_t>(std::max(1.0, plotWithin(area()).width() / binWidth)) | 1U;
    if (counts_.empty() || counts_.front().size() != bins) {
        counts_.clear();
        for (const Series& series : series_) {
            counts_.push_back(series.distribution.histogram(range_.low, range_.high, bins));
        }
    }
}

Axis HistogramChart::valueAxis() const {
    const QRectF plot = plotWithin(area());
    return {range_, plot.left(), plot.right(), [](double value) { return formatNumber(value, 7); }};
}

Axis HistogramChart::countAxis() const {
    std::vector<double> heights;
    for (const std::vector<double>& counts : counts_) {
        std::ranges::copy_if(counts, std::back_inserter(heights), [](double count) { return count > 0; });
    }
    std::ranges::sort(heights, std::greater());
    const double tallest = heights.empty() ? 1 : std::max(1.0, heights.front());
    const QRectF plot = plotWithin(area());
    if (logScale_->isChecked()) {
        const auto power = [](double exponent) { return formatTally(std::pow(10, exponent)); };
        return {{-0.4, std::log10(tallest) + 0.2}, plot.bottom(), plot.top(), power, 1, true};
    }
    // One spike runs off the top rather than flatten the rest.
    const double top = heights.size() > 20 ? std::min(tallest, 1.5 * heights[3]) : tallest;
    return {{0, top * 1.05}, plot.bottom(), plot.top(), formatTally, 1, true};
}

void HistogramChart::paint(QPainter& painter) {
    recount();
    const Axis x = valueAxis();
    const Axis y = countAxis();
    const double width = (x.to - x.from) / static_cast<double>(counts_.front().size());
    drawAxes(painter, x, y);
    if (const auto bin = pointer() ? binAt(*pointer()) : std::nullopt) {
        painter.fillRect(QRectF(x.from + static_cast<double>(*bin) * width, y.to, width, y.from - y.to), theme().line);
    }
    for (std::size_t i = 0; i < series_.size(); ++i) {
        drawSeries(painter, i, x, y);
    }
    drawLevels(painter, x, y);
}

void HistogramChart::drawSeries(QPainter& painter, std::size_t index, const Axis& x, const Axis& y) const {
    const QColor color = theme().seriesColor(series_[index].color);
    const QColor fill = blend(color, theme().base, series_.size() > 1 ? 0.5 : 0.1);
    const double width = (x.to - x.from) / static_cast<double>(counts_[index].size());
    double left = x.from;
    double previous = y.from;
    for (const double count : counts_[index]) {
        const double height = logScale_->isChecked() ? std::log10(count) : count;
        const double top = count > 0 ? std::clamp(y.toPixel(height), y.to, std::max(y.to, y.from - 1)) : y.from;
        if (index == 0) {
            painter.fillRect(QRectF(left, top, width, y.from - top), fill);
        } else if (std::min(top, previous) < y.from) {
            painter.fillRect(QRectF(left - 0.5, std::min(top, previous), 1, std::abs(top - previous) + 1), color);
            painter.fillRect(QRectF(left, top, width, count > 0 ? 2 : 0), color);
        }
        previous = top;
        left += width;
    }
}

void HistogramChart::drawLevels(QPainter& painter, const Axis& x, const Axis& y) const {
    double taken = x.from - 3;
    for (auto level = std::ranges::lower_bound(levels_, range_.low); level != levels_.end() && *level <= range_.high;
         ++level) {
        if (const double at = std::round(x.toPixel(*level)); at >= taken + 3) {
            painter.fillRect(QRectF(at, y.to, 1, y.from - y.to), translucent(theme().text, 0.45F));
            taken = at;
        }
    }
}

std::vector<Chart::LegendEntry> HistogramChart::legend() const {
    std::vector<LegendEntry> entries;
    for (const Series& series : series_) {
        if (series_.size() > 1) {
            entries.push_back({series.name, theme().seriesColor(series.color)});
        }
    }
    return entries;
}

std::optional<std::size_t> HistogramChart::binAt(QPointF position) const {
    const QRectF plot = plotWithin(area());
    if (counts_.empty() || !plot.contains(position)) {
        return std::nullopt;
    }
    const std::size_t bins = counts_.front().size();
    const double share = (position.x() - plot.left()) / plot.width();
    return std::min(bins - 1, static_cast<std::size_t>(share * static_cast<double>(bins)));
}

QString HistogramChart::tipAt(QPointF position) const {
    const auto bin = binAt(position);
    if (!bin) {
        return {};
    }
    const double width = range_.span() / static_cast<double>(counts_.front().size());
    const double low = range_.low + width * static_cast<double>(*bin);
    QString tip = textOf("{} to {}", formatNumber(low, 5), formatNumber(low + width, 5));
    for (std::size_t i = 0; i < series_.size(); ++i) {
        const auto count = static_cast<std::uint64_t>(std::round(counts_[i][*bin]));
        tip += '\n' + series_[i].name + textOf(": {}", formatWhole(count));
    }
    return tip;
}

void HistogramChart::wheelEvent(QWheelEvent* event) {
    zoom(std::pow(0.8, event->angleDelta().y() / 120.0), valueAxis().toValue(event->position().x()));
}

void HistogramChart::mouseMoveEvent(QMouseEvent* event) {
    if (event->buttons() == Qt::LeftButton && pointer()) {
        const double shift = valueAxis().toValue(pointer()->x()) - valueAxis().toValue(event->position().x());
        showRange({range_.low + shift, range_.high + shift});
    }
    Chart::mouseMoveEvent(event);
}

void HistogramChart::mouseDoubleClickEvent(QMouseEvent* /*event*/) {
    resetRange();
}

void HistogramChart::keyPressEvent(QKeyEvent* event) {
    const int key = event->key();
    if (key == Qt::Key_Plus || key == Qt::Key_Equal || key == Qt::Key_Minus) {
        zoom(key == Qt::Key_Minus ? 1.5 : 1 / 1.5, range_.low + range_.span() / 2);
    } else if (key == Qt::Key_Left || key == Qt::Key_Right) {
        const double shift = range_.span() * (key == Qt::Key_Left ? -0.1 : 0.1);
        showRange({range_.low + shift, range_.high + shift});
    } else if (key == Qt::Key_0) {
        resetRange();
    } else {
        Chart::keyPressEvent(event);
    }
}

} // namespace ingot::ui
