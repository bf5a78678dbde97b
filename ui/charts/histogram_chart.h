#pragma once

#include "core/analysis/distribution.h"
#include "ui/charts/axis.h"
#include "ui/charts/chart.h"

class QCheckBox;

namespace ingot::ui {

/// Histograms of values over one range, which the wheel, dragging and the keyboard zoom and pan.
class HistogramChart : public Chart {
public:
    struct Series {
        QString name;
        std::size_t color = 0; ///< Which of the theme's series.
        Distribution distribution;
    };

    explicit HistogramChart(const QString& title);

    /// The first is filled, and the others are outlined over it.
    void setSeries(std::vector<Series> series);
    /// Values to mark, ascending.
    void setLevels(std::vector<double> levels);
    [[nodiscard]] const Range& range() const { return range_; }

protected:
    [[nodiscard]] bool isEmpty() const override { return series_.empty(); }
    void paint(QPainter& painter) override;
    [[nodiscard]] std::vector<LegendEntry> legend() const override;
    [[nodiscard]] QString tipAt(QPointF position) const override;

    void wheelEvent(QWheelEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    [[nodiscard]] Axis valueAxis() const;
    [[nodiscard]] Axis countAxis() const;
    [[nodiscard]] std::optional<std::size_t> binAt(QPointF position) const;
    void drawSeries(QPainter& painter, std::size_t index, const Axis& x, const Axis& y) const;
    void drawLevels(QPainter& painter, const Axis& x, const Axis& y) const;
    void recount();
    void resetRange();
    void zoom(double factor, double about);
    void showRange(Range wanted);

    QCheckBox* logScale_;
    std::vector<Series> series_;
    std::vector<std::vector<double>> counts_; ///< For each series; empty when they must be counted again.
    std::vector<double> levels_;
    Range whole_;
    Range range_;
};

} // namespace ingot::ui
