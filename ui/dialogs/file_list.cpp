#include "ui/dialogs/file_list.h"

#include "ui/document/text.h"
#include "ui/widgets/table_model.h"
#include "ui/widgets/theme.h"

#include <QHeaderView>
#include <QScrollBar>

namespace ingot::ui {
namespace {

QTreeWidgetItem* itemOf(const QuotedFile& file) {
    auto* item = new QTreeWidgetItem({textOf(file.name), textOf(file.remark), textOf(formatBytes(file.size))});
    item->setCheckState(0, file.isWritten ? Qt::Checked : Qt::Unchecked);
    item->setData(2, Qt::TextAlignmentRole, alignmentFor(true));
    item->setForeground(1, theme().muted);
    item->setToolTip(1, plainTip(item->text(1)));
    if (!file.isOptional) {
        item->setFlags(Qt::NoItemFlags);
        item->setToolTip(0, file.isWritten ? "The model needs this file."
                                           : "Left out, because a runtime could load it instead of the export.");
    }
    for (const int column : {0, 2}) {
        item->setForeground(column, file.isWritten ? theme().text : theme().muted);
    }
    return item;
}

} // namespace

FileList::FileList(std::function<void(const std::string&, bool)> choose) {
    setAccessibleName("Files");
    setHeaderLabels({"File", "", "Size"});
    headerItem()->setData(2, Qt::TextAlignmentRole, alignmentFor(true));
    setRootIsDecorated(false);
    setUniformRowHeights(true);
    setAllColumnsShowFocus(true);
    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    header()->setSectionResizeMode(1, QHeaderView::Stretch);
    setMinimumHeight(fontMetrics().height() * 5);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Ignored);
    connect(this, &QTreeWidget::itemChanged, this, [this, choose = std::move(choose)](QTreeWidgetItem* item) {
        choose(files_[static_cast<std::size_t>(indexOfTopLevelItem(item))].name, item->checkState(0) == Qt::Checked);
    });
}

void FileList::setFiles(std::vector<QuotedFile> files) {
    const int scrolled = verticalScrollBar()->value();
    const QString current = currentItem() ? currentItem()->text(0) : QString();
    files_ = std::move(files);
    clear();
    QList<QTreeWidgetItem*> items;
    std::ranges::transform(files_, std::back_inserter(items), itemOf);
    addTopLevelItems(items);
    setCurrentItem(findItems(current, Qt::MatchExactly).value(0));
    verticalScrollBar()->setValue(scrolled);
}

} // namespace ingot::ui
