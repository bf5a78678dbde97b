#pragma once

#include "core/model/checkpoint.h"
#include "ui/charts/chart.h"

namespace ingot::ui {

/// How much of a model each dtype holds, now and as planned.
class TypeChart : public Chart {
    Q_OBJECT

public:
    /// Without a control for its corner, it has the choice of what to count there.
    explicit TypeChart(const QString& title, QWidget* corner = nullptr);

    /// With no `planned`, only the present is shown.
    void setTotals(const std::vector<TypeTotal>& now, const std::vector<TypeTotal>& planned);
    /// Takes away the bars but not their room, until the next totals.
    void clearBars();
    void setChosen(const std::string& type);
    /// The colour that a type has here, for other charts to match.
    [[nodiscard]] QColor colorOf(const std::string& type) const;
    [[nodiscard]] QSize sizeHint() const override;

Q_SIGNALS:
    void typeClicked(const std::string& type);

protected:
    [[nodiscard]] bool isEmpty() const override { return bars_.empty(); }
    void paint(QPainter& painter) override;
    [[nodiscard]] QString tipAt(QPointF position) const override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    /// One type: now, and planned.
    using Bar = std::array<TypeTotal, 2>;

    QWidget* makeMeasureChoice();
    [[nodiscard]] std::size_t placeOf(const std::string& type) const;
    [[nodiscard]] QRectF rowRect(std::size_t bar) const;
    [[nodiscard]] const Bar* barAt(QPointF position) const;
    [[nodiscard]] int rowHeight() const { return fontMetrics().height() + 6; }
    [[nodiscard]] int captionHeight() const { return hasPlan_ ? fontMetrics().height() : 0; }
    void paintSide(QPainter& painter, std::size_t side, double left, double width) const;

    std::vector<Bar> bars_;
    bool hasPlan_ = false;
    std::size_t measure_ = 0;
    std::string chosen_;
};

} // namespace ingot::ui
