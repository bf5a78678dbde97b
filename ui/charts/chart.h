#pragma once

#include <QWidget>

#include <optional>

namespace ingot::ui {

/// What all charts share: a title, a legend, tips under the pointer, and saving as a picture.
class Chart : public QWidget {
public:
    struct LegendEntry {
        QString name;
        QColor color;
    };

    explicit Chart(const QString& title);

    void setTitle(const QString& title);
    /// What to say while there is nothing to draw.
    void setEmptyText(const QString& text);
    /// Puts a control in the top right corner.
    void setCorner(QWidget* control);

protected:
    [[nodiscard]] virtual bool isEmpty() const = 0;
    virtual void paint(QPainter& painter) = 0;
    [[nodiscard]] virtual std::vector<LegendEntry> legend() const { return {}; }
    [[nodiscard]] virtual QString tipAt(QPointF /*position*/) const { return {}; }

    /// The room beneath the title and the legend.
    [[nodiscard]] QRectF area() const;
    [[nodiscard]] const std::optional<QPointF>& pointer() const { return pointer_; }

    void paintEvent(QPaintEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    [[nodiscard]] double headingHeight() const;
    [[nodiscard]] std::vector<QRectF> placeLegend(const std::vector<LegendEntry>& entries) const;

    QString title_;
    QString emptyText_;
    QWidget* corner_ = nullptr;
    std::optional<QPointF> pointer_;
};

/// Draws one line of text, shortened to fit.
void drawLabel(QPainter& painter, const QRectF& rect, Qt::Alignment alignment, const QString& text,
               const QColor& color);

} // namespace ingot::ui
