#include "ui/widgets/table_model.h"

#include "ui/document/text.h"

#include <cmath>

namespace ingot::ui {

Cell numberCell(double value) {
    return {formatNumber(value), value};
}

Cell decibelCell(double sqnr) {
    return {formatDecibels(sqnr), sqnr};
}

bool sortsBefore(double a, double b, Qt::SortOrder order) {
    if (std::isnan(a) || std::isnan(b)) {
        return !std::isnan(a);
    }
    return order == Qt::AscendingOrder ? a < b : b < a;
}

QVariant alignmentFor(bool isNumeric) {
    return static_cast<int>((isNumeric ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
}

TableModel::TableModel(std::vector<Column> columns, QObject* parent)
    : QAbstractTableModel(parent), columns_(std::move(columns)) {}

void TableModel::setItems(std::vector<std::size_t> items, CellSource source) {
    items_ = std::move(items);
    source_ = std::move(source);
    arrange();
}

int TableModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(sorted_.size());
}

int TableModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(columns_.size());
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
    if (role == Qt::DisplayRole || role == Qt::ToolTipRole) {
        const QString text = textOf(source_(itemAt(index.row()), index.column()).text);
        return role == Qt::DisplayRole ? text : plainTip(text);
    }
    return role == Qt::TextAlignmentRole ? headerData(index.column(), Qt::Horizontal, role) : QVariant();
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal) {
        return {};
    }
    const Column& column = columns_[static_cast<std::size_t>(section)];
    if (role == Qt::TextAlignmentRole) {
        return alignmentFor(column.isNumeric);
    }
    return role == Qt::DisplayRole ? column.title : QVariant();
}

void TableModel::sort(int column, Qt::SortOrder order) {
    sortColumn_ = column;
    sortOrder_ = order;
    arrange();
}

void TableModel::arrange() {
    beginResetModel();
    sorted_ = items_;
    if (sortColumn_ >= 0) {
        using Entry = std::pair<Cell, std::size_t>;
        std::vector<Entry> entries;
        entries.reserve(items_.size());
        for (const std::size_t item : items_) {
            entries.emplace_back(source_(item, sortColumn_), item);
        }
        const bool isNumeric = columns_[static_cast<std::size_t>(sortColumn_)].isNumeric;
        const auto before = [&](const Cell& a, const Cell& b) {
            if (isNumeric) {
                return sortsBefore(a.sortKey, b.sortKey, sortOrder_);
            }
            return sortOrder_ == Qt::AscendingOrder ? naturalLess(a.text, b.text) : naturalLess(b.text, a.text);
        };
        std::ranges::stable_sort(entries, before, &Entry::first);
        std::ranges::transform(entries, sorted_.begin(), &Entry::second);
    }
    endResetModel();
}

} // namespace ingot::ui
