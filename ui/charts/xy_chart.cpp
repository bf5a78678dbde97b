#include "ui/charts/xy_chart.h"

#include "ui/charts/labels.h"
#include "ui/widgets/theme.h"

#include <QMouseEvent>
#include <QPainter>

#include <cmath>

namespace ingot::ui {
namespace {

Range widened(const Range& range, double value) {
    return {std::min(range.low, value), std::max(range.high, value)};
}

void drawDot(QPainter& painter, QPointF centre, double radius, const QColor& fill, const QPen& outline = Qt::NoPen) {
    painter.setPen(outline);
    painter.setBrush(fill);
    painter.drawEllipse(centre, radius, radius);
}

} // namespace

XyChart::XyChart(const QString& title, Style style) : Chart(title), style_(style) {}

void XyChart::setAxes(Axis x, Axis y) {
    x_ = std::move(x);
    y_ = std::move(y);
}

void XyChart::setSeries(std::vector<Series> series, std::function<QString(std::size_t)> tip) {
    series_ = std::move(series);
    tip_ = std::move(tip);
    constexpr double infinity = std::numeric_limits<double>::infinity();
    Range x{infinity, -infinity};
    Range y = x;
    for (Series& one : series_) {
        std::erase_if(one.points, [](const Point& point) { return !std::isfinite(point.x + point.y); });
        for (const Point& point : one.points) {
            x = widened(x, point.x);
            y = widened(y, point.y);
        }
    }
    std::erase_if(series_, [](const Series& one) { return one.points.empty(); });
    x_.range = x.padded(style_ == Style::Scatter ? 0.08 : 0.02);
    y_.range = y.padded(0.08);
    update();
}

void XyChart::setMarked(std::optional<std::size_t> item) {
    marked_ = item;
    update();
}

void XyChart::paint(QPainter& painter) {
    const QRectF plot = plotWithin(area());
    x_.from = plot.left();
    x_.to = plot.right();
    y_.from = plot.bottom();
    y_.to = plot.top();
    drawAxes(painter, x_, y_);
    painter.setRenderHint(QPainter::Antialiasing);
    for (std::size_t i = 0; i < series_.size(); ++i) {
        drawSeries(painter, series_[i], theme().seriesColor(i));
    }
    drawLabels(painter);
    if (const Point* pointed = pointer() ? pointAt(*pointer()) : nullptr) {
        drawDot(painter, place(*pointed), 7, Qt::transparent, QPen(theme().muted, 1.5));
    }
}

void XyChart::drawSeries(QPainter& painter, const Series& series, const QColor& color) const {
    const bool hasDots = style_ == Style::Scatter || (style_ == Style::Lines && series.points.size() <= 100);
    QPointF previous = place(series.points.front());
    painter.setPen(QPen(color, style_ == Style::Curve ? 2 : 1.4, Qt::SolidLine, Qt::RoundCap));
    for (const Point& point : series.points) {
        // Segment by segment, and none shorter than two pixels: stroking one long smooth path is slow.
        if (style_ != Style::Scatter && (place(point) - previous).manhattanLength() >= 2) {
            painter.drawLine(previous, place(point));
            previous = place(point);
        }
    }
    for (const Point& point : series.points) {
        const QPointF at = place(point);
        if (point.item == marked_) {
            painter.fillRect(QRectF(at.x() - 0.5, at.y(), 1, y_.from - at.y()), translucent(theme().text, 0.35F));
            drawDot(painter, at, 6, color, QPen(theme().text, 2));
        } else if (hasDots) {
            drawDot(painter, at, style_ == Style::Scatter ? 4.5 : 2.3, color);
        }
    }
}

void XyChart::drawLabels(QPainter& painter) const {
    std::vector<const Point*> labelled;
    std::vector<WantedLabel> wanted;
    for (const Series& series : series_) {
        for (const Point& point : series.points) {
            if (!point.label.isEmpty()) {
                labelled.push_back(&point);
                wanted.push_back({place(point),
                                  QFontMetricsF(painter.font()).size(Qt::TextSingleLine, point.label) + QSizeF(2, -2)});
            }
        }
    }
    const std::vector<PlacedLabel> places = placeLabels(wanted, plotWithin(area()));
    for (std::size_t i = 0; i < places.size(); ++i) {
        painter.setPen(theme().muted);
        painter.drawLine(places[i].leader);
        drawLabel(painter, places[i].rect, Qt::AlignLeft, labelled[i]->label, theme().text);
    }
}

std::vector<Chart::LegendEntry> XyChart::legend() const {
    std::vector<LegendEntry> entries;
    for (std::size_t i = 0; series_.size() > 1 && i < series_.size(); ++i) {
        entries.push_back({series_[i].name, theme().seriesColor(i)});
    }
    return entries;
}

const XyChart::Point* XyChart::pointAt(QPointF position) const {
    const bool byXAlone = style_ == Style::Curve;
    const Point* nearest = nullptr;
    double least = byXAlone ? width() : 24;
    for (const Series& series : series_) {
        for (const Point& point : series.points) {
            const QPointF offset = place(point) - position;
            if (const double distance = std::hypot(offset.x(), byXAlone ? 0 : offset.y()); distance < least) {
                least = distance;
                nearest = &point;
            }
        }
    }
    return nearest;
}

QString XyChart::tipAt(QPointF position) const {
    const Point* point = pointAt(position);
    return point && tip_ ? tip_(point->item) : QString();
}

void XyChart::mousePressEvent(QMouseEvent* event) {
    if (const Point* point = pointAt(event->position()); point && event->buttons() == Qt::LeftButton) {
        Q_EMIT picked(point->item);
    }
}

void XyChart::mouseMoveEvent(QMouseEvent* event) {
    if (style_ == Style::Curve) {
        mousePressEvent(event);
    }
    Chart::mouseMoveEvent(event);
}

void XyChart::mouseDoubleClickEvent(QMouseEvent* event) {
    if (const Point* point = pointAt(event->position())) {
        Q_EMIT activated(point->item);
    }
}

void XyChart::keyPressEvent(QKeyEvent* event) {
    std::vector<std::size_t> items;
    for (const Series& series : series_) {
        std::ranges::transform(series.points, std::back_inserter(items), &Point::item);
    }
    const auto at = static_cast<std::size_t>(std::ranges::find(items, marked_) - items.begin());
    if (event->key() == Qt::Key_Right && !items.empty()) {
        Q_EMIT picked(items[at + 1 < items.size() ? at + 1 : 0]);
    } else if (event->key() == Qt::Key_Left && !items.empty()) {
        Q_EMIT picked(items[(at > 0 ? at : items.size()) - 1]);
    } else if (event->key() == Qt::Key_Return && at < items.size()) {
        Q_EMIT activated(items[at]);
    } else {
        Chart::keyPressEvent(event);
    }
}

} // namespace ingot::ui
