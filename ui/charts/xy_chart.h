#pragma once

#include "ui/charts/axis.h"
#include "ui/charts/chart.h"

namespace ingot::ui {

/// Points, joined or not, that can be picked with the mouse or the arrow keys.
class XyChart : public Chart {
    Q_OBJECT

public:
    struct Point {
        double x = 0;
        double y = 0;
        std::size_t item = 0; ///< The owner's number for it.
        QString label = {};   ///< Drawn beside it, where there is room.
    };
    struct Series {
        QString name;
        std::vector<Point> points;
    };
    enum class Style : std::uint8_t {
        Scatter,
        Lines, ///< Through points in the order of x.
        Curve, ///< One line, along which the mark can be dragged.
    };

    XyChart(const QString& title, Style style);

    /// Only the axes' formats and units are used: their ranges follow the points.
    void setAxes(Axis x, Axis y);
    /// Points that are not finite are left out.
    void setSeries(std::vector<Series> series, std::function<QString(std::size_t item)> tip = {});
    void setMarked(std::optional<std::size_t> item);

Q_SIGNALS:
    void picked(std::size_t item);
    void activated(std::size_t item);

protected:
    [[nodiscard]] bool isEmpty() const override { return series_.empty(); }
    void paint(QPainter& painter) override;
    [[nodiscard]] std::vector<LegendEntry> legend() const override;
    [[nodiscard]] QString tipAt(QPointF position) const override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    [[nodiscard]] QPointF place(const Point& point) const { return {x_.toPixel(point.x), y_.toPixel(point.y)}; }
    [[nodiscard]] const Point* pointAt(QPointF position) const;
    void drawSeries(QPainter& painter, const Series& series, const QColor& color) const;
    void drawLabels(QPainter& painter) const;

    Style style_;
    Axis x_;
    Axis y_;
    std::vector<Series> series_;
    std::function<QString(std::size_t)> tip_;
    std::optional<std::size_t> marked_;
};

} // namespace ingot::ui
