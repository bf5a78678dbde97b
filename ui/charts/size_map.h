#pragma once

#include "ui/charts/chart.h"
#include "ui/charts/treemap.h"
#include "ui/document/document.h"

class QComboBox;

namespace ingot::ui {

/// The model as tiles whose areas are the tensors' sizes. It shows the document's selection and filter, and selects.
class SizeMap : public Chart {
public:
    using TypeColors = std::function<QColor(const std::string&)>;

    SizeMap(Document& document, TypeColors typeColors);

protected:
    [[nodiscard]] bool isEmpty() const override { return tree_[0].bytes == 0; }
    void paint(QPainter& painter) override;
    [[nodiscard]] std::vector<LegendEntry> legend() const override;
    [[nodiscard]] QString tipAt(QPointF position) const override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;

private:
    [[nodiscard]] bool showsError() const;
    [[nodiscard]] bool showsParts() const;
    [[nodiscard]] std::size_t partAt(std::size_t tensor) const;
    [[nodiscard]] const Tile* tileAt(QPointF position) const;
    [[nodiscard]] QColor colorOf(std::size_t tensor) const;
    void drawName(QPainter& painter, const Tile& tile, const QColor& fill) const;
    void drawLayer(QPainter& painter, const Tile& layer) const;
    void findErrorRange();

    Document& document_;
    const NameTree& tree_;
    TypeColors typeColors_;
    QComboBox* coloring_;
    QRectF laidOutFor_;
    Treemap map_;
    mutable std::unordered_map<std::size_t, std::size_t> parts_; ///< Of the tensors that were asked about.
    double worstSqnr_ = 0;                                       ///< Above the best one while there are none.
    double bestSqnr_ = 0;
};

} // namespace ingot::ui
