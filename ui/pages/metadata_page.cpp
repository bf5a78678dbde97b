#include "ui/pages/metadata_page.h"

#include "ui/dialogs/plan_dialogs.h"
#include "ui/document/text.h"

#include <QHeaderView>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QTreeWidget>

namespace ingot::ui {
namespace {

constexpr int mostRows = 2000;

/// A row whose children are made when it is opened.
class JsonItem : public QTreeWidgetItem {
public:
    JsonItem(const QString& key, QJsonValue value) : QTreeWidgetItem({key}), value_(std::move(value)) {
        const qsizetype count = value_.isObject() ? value_.toObject().size() : value_.toArray().size();
        const auto size = static_cast<std::uint64_t>(count);
        if (value_.isObject() || value_.isArray()) {
            setText(1,
                    value_.isObject() ? textOf("{{{}}}", countOf(size, "key")) : textOf("[{}]", countOf(size, "item")));
        } else {
            setText(1, value_.isNull() ? "null" : textOf(value_.toVariant().toString().toStdString()));
        }
        setToolTip(1, plainTip(text(1)));
        setChildIndicatorPolicy(count > 0 ? ShowIndicator : DontShowIndicator);
    }

    void fill() {
        if (childCount() > 0) {
            return;
        }
        const QJsonObject object = value_.toObject();
        const QJsonArray array = value_.toArray();
        QList<QTreeWidgetItem*> rows;
        for (auto member = object.begin(); member != object.end() && rows.size() < mostRows; ++member) {
            rows << new JsonItem(textOf(member.key().toStdString()), member.value());
        }
        for (qsizetype i = 0; i < array.size() && i < mostRows; ++i) {
            rows << new JsonItem(QString::number(i), array[i]);
        }
        if (const qsizetype rest = object.size() + array.size() - rows.size(); rest > 0) {
            rows << new JsonItem("…", QString("%1 more").arg(rest));
        }
        addChildren(rows);
    }

private:
    QJsonValue value_;
};

QJsonValue asJson(const std::string& text) {
    const QJsonDocument parsed = QJsonDocument::fromJson(QByteArray::fromStdString(text));
    if (parsed.isNull()) {
        return QString::fromStdString(text);
    }
    return parsed.isObject() ? QJsonValue(parsed.object()) : QJsonValue(parsed.array());
}

QString stateOf(const MetadataEdit& entry, const std::string* original) {
    if (!entry.value) {
        return "removed";
    }
    if (!original) {
        return "added";
    }
    return *original == *entry.value ? "" : "changed";
}

} // namespace

MetadataPage::MetadataPage(Document& document)
    : Page(document), tree_(new QTreeWidget), edit_(makeButton("Edit…", this, [this] { edit(currentEntry()); })),
      remove_(makeButton("Remove", this, [this] { removeOrRestore(); })) {
    tree_->setAccessibleName("Entries");
    tree_->setFrameShape(QFrame::NoFrame);
    tree_->setUniformRowHeights(true);
    tree_->setAllColumnsShowFocus(true);
    tree_->setHeaderLabels({"Key", "Value", "Plan"});
    tree_->header()->setStretchLastSection(false);
    tree_->header()->setSectionResizeMode(1, QHeaderView::Stretch);
    tree_->setColumnWidth(0, 230);
    tree_->setColumnWidth(2, 80);
    addToHeading(makeButton("Add…", this, [this] { edit(nullptr); }));
    edit_->setAccessibleName("Edit metadata");
    remove_->setAccessibleName("Remove metadata");
    addToHeading(edit_);
    addToHeading(remove_);
    setContent(tree_);
    setHeading("Metadata", "Changes join the plan, and are written by the export.");

    refreshOn({&Document::planChanged});
    connect(tree_, &QTreeWidget::currentItemChanged, this, &MetadataPage::followCurrent);
    connect(tree_, &QTreeWidget::itemExpanded, this,
            [](QTreeWidgetItem* item) { static_cast<JsonItem*>(item)->fill(); });
    connect(tree_, &QTreeWidget::itemActivated, this, [this](const QTreeWidgetItem* item) {
        if (item->childIndicatorPolicy() != QTreeWidgetItem::ShowIndicator) {
            edit(currentEntry());
        }
    });
}

void MetadataPage::refresh() {
    const int wasAt = tree_->indexOfTopLevelItem(tree_->currentItem());
    const Metadata& original = document().checkpoint().metadata;
    tree_->clear();
    entries_.clear();
    for (const auto& [key, value] : original) {
        entries_.push_back({key, value});
    }
    for (const MetadataEdit& edit : document().plan().metadata) {
        const auto found = std::ranges::find(entries_, edit.key, &MetadataEdit::key);
        (found == entries_.end() ? entries_.emplace_back() : *found) = edit;
    }
    QList<QTreeWidgetItem*> rows;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        rows << new JsonItem(textOf(entries_[i].key), asJson(entries_[i].value.value_or("")));
        rows.back()->setText(2, stateOf(entries_[i], i < original.size() ? &original[i].second : nullptr));
    }
    tree_->addTopLevelItems(rows);
    tree_->setCurrentItem(tree_->topLevelItem(std::max(0, wasAt)));
    followCurrent();
    if (entries_.empty()) {
        showNotice("This model has no metadata.", "Add an Entry…", [this] { edit(nullptr); });
    }
}

const MetadataEdit* MetadataPage::currentEntry() const {
    QModelIndex index = tree_->currentIndex();
    while (index.parent().isValid()) {
        index = index.parent();
    }
    return index.isValid() ? &entries_[static_cast<std::size_t>(index.row())] : nullptr;
}

void MetadataPage::followCurrent() {
    const MetadataEdit* entry = currentEntry();
    edit_->setEnabled(entry != nullptr);
    remove_->setEnabled(entry != nullptr);
    remove_->setText(entry && !entry->value ? "Restore" : "Remove");
}

void MetadataPage::edit(const MetadataEdit* entry) {
    if (const auto edited = askMetadata(this, entry ? *entry : MetadataEdit())) {
        change(*edited);
    }
}

void MetadataPage::removeOrRestore() {
    const MetadataEdit entry = *currentEntry();
    const std::string* original = findValue(document().checkpoint().metadata, entry.key);
    change({entry.key, entry.value || !original ? std::nullopt : std::optional(*original)});
}

void MetadataPage::change(const MetadataEdit& wanted) {
    const std::string* original = findValue(document().checkpoint().metadata, wanted.key);
    document().editPlan("metadata", [&](Plan& plan) {
        std::erase_if(plan.metadata, [&](const MetadataEdit& edit) { return edit.key == wanted.key; });
        if (wanted.value != (original ? std::optional(*original) : std::nullopt)) {
            plan.metadata.push_back(wanted);
        }
    });
}

} // namespace ingot::ui
