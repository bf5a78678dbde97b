#pragma once

#include "ui/widgets/table_model.h"

#include <QTableView>

namespace ingot::ui {

/// A read-only table of any length.
class TableView : public QTableView {
    Q_OBJECT

public:
    TableView(const QString& name, std::vector<Column> columns);

    void setItems(std::vector<std::size_t> items, TableModel::CellSource source);
    /// For items numbered from zero.
    void setCount(std::size_t count, TableModel::CellSource source);
    /// For a short table of text.
    void setRows(std::vector<std::vector<std::string>> rows);
    void clear() { setItems({}, {}); }
    /// Highlights an item's row, or none, without a signal.
    void highlight(std::optional<std::size_t> item);

Q_SIGNALS:
    /// By a click, or by Enter.
    void chosen(std::size_t item);

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

private:
    TableModel* model_;
};

} // namespace ingot::ui
