#include "ui/widgets/table_view.h"

#include <QHeaderView>
#include <QKeyEvent>
#include <QStyledItemDelegate>

#include <numeric>

namespace ingot::ui {
namespace {

/// Names differ at their ends.
class NameDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        option->textElideMode = Qt::ElideLeft;
    }
};

int widthOf(const Column& column, const QFontMetrics& metrics) {
    return column.width * metrics.horizontalAdvance('0') + 12;
}

} // namespace

TableView::TableView(const QString& name, std::vector<Column> columns)
    : model_(new TableModel(std::move(columns), this)) {
    setAccessibleName(name);
    QTableView::setModel(model_);
    setFrameShape(NoFrame);
    setShowGrid(false);
    setWordWrap(false);
    setTabKeyNavigation(false);
    setItemDelegateForColumn(0, new NameDelegate(this));
    setSelectionBehavior(SelectRows);
    setSelectionMode(SingleSelection);
    verticalHeader()->hide();
    verticalHeader()->setMinimumSectionSize(1);
    verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 7);

    QHeaderView* header = horizontalHeader();
    header->setHighlightSections(false);
    header->setSortIndicator(-1, Qt::AscendingOrder);
    header->setSortIndicatorClearable(true);
    setSortingEnabled(true);
    int section = 0;
    for (const Column& column : model_->columns()) {
        header->resizeSection(section, widthOf(column, fontMetrics()));
        header->setSectionResizeMode(section++, column.width == 0 ? QHeaderView::Stretch : QHeaderView::Interactive);
    }
    connect(this, &QTableView::clicked, this,
            [this](const QModelIndex& index) { Q_EMIT chosen(model_->itemAt(index.row())); });
}

void TableView::setItems(std::vector<std::size_t> items, TableModel::CellSource source) {
    model_->setItems(std::move(items), std::move(source));
}

void TableView::setCount(std::size_t count, TableModel::CellSource source) {
    std::vector<std::size_t> items(count);
    std::iota(items.begin(), items.end(), 0);
    setItems(std::move(items), std::move(source));
}

void TableView::setRows(std::vector<std::vector<std::string>> rows) {
    const std::size_t count = rows.size();
    setCount(count, [rows = std::move(rows)](std::size_t row, int column) {
        const std::string& text = rows[row].at(static_cast<std::size_t>(column));
        return Cell{text, QByteArray::fromStdString(text).toDouble()};
    });
}

void TableView::highlight(std::optional<std::size_t> item) {
    clearSelection();
    for (int row = 0; row < model_->rowCount(); ++row) {
        if (model_->itemAt(row) == item) {
            selectRow(row);
        }
    }
}

void TableView::resizeEvent(QResizeEvent* event) {
    const std::vector<Column>& columns = model_->columns();
    int spare = width() - fontMetrics().horizontalAdvance("…layers.10.self_attn.q_proj.weight00");
    for (const bool givesWay : {false, true}) {
        for (int section = 0; const Column& column : columns) {
            if (column.givesWay == givesWay) {
                spare -= widthOf(column, fontMetrics());
                setColumnHidden(section, givesWay && spare < 0);
            }
            ++section;
        }
    }
    QTableView::resizeEvent(event);
}

void TableView::keyPressEvent(QKeyEvent* event) {
    if ((event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) && currentIndex().isValid()) {
        Q_EMIT chosen(model_->itemAt(currentIndex().row()));
    } else {
        QTableView::keyPressEvent(event);
    }
}

} // namespace ingot::ui
