#pragma once

#include <QAbstractTableModel>

#include <functional>
#include <limits>

namespace ingot::ui {

struct Column {
    QString title;
    int width = 0; ///< In digits; 0 to share the spare room.
    bool isNumeric = false;
    bool givesWay = false; ///< It is hidden where it would cut the first column's names short.
};

struct Cell {
    std::string text;
    double sortKey = std::numeric_limits<double>::quiet_NaN(); ///< For a numeric column. NaN sorts last.
};

Cell numberCell(double value);
Cell decibelCell(double sqnr);

/// The order of a numeric column in either direction, with NaN last.
bool sortsBefore(double a, double b, Qt::SortOrder order);

/// A sortable table whose cells are made on demand, so that its length costs nothing.
class TableModel : public QAbstractTableModel {
public:
    using CellSource = std::function<Cell(std::size_t item, int column)>;

    TableModel(std::vector<Column> columns, QObject* parent);

    /// `items` are whatever numbers the source knows its rows by, in their unsorted order.
    void setItems(std::vector<std::size_t> items, CellSource source);
    [[nodiscard]] std::size_t itemAt(int row) const { return sorted_[static_cast<std::size_t>(row)]; }
    [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }

    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    void sort(int column, Qt::SortOrder order) override;

private:
    void arrange();

    std::vector<Column> columns_;
    std::vector<std::size_t> items_;
    std::vector<std::size_t> sorted_;
    CellSource source_;
    int sortColumn_ = -1;
    Qt::SortOrder sortOrder_ = Qt::AscendingOrder;
};

/// The value of the alignment role for a column.
QVariant alignmentFor(bool isNumeric);

} // namespace ingot::ui
