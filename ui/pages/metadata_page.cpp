#include "ui/pages/metadata_page.h"

#include "core/analysis/token_rows.h"
#include "core/io/json.h"
#include "ui/dialogs/plan_dialogs.h"
#include "ui/document/text.h"
#include "ui/models/value_item.h"

#include <QHeaderView>
#include <QPlainTextEdit>
#include <QSplitter>
#include <QTreeWidget>

namespace ingot::ui {
namespace {

/// Longer arrays can be browsed and removed, but not typed in.
constexpr std::size_t longestEditable = 1000;
constexpr std::size_t longestShown = std::size_t{1} << 16;

/// As editMetadata() reads it.
std::string editableText(const TypedValue& value) {
    if (!value.isArray()) {
        return value.text(0);
    }
    std::string text;
    for (std::size_t i = 0; i < value.size(); ++i) {
        text += (i == 0 ? "" : ", ") + (value.dtype() == DType::String ? dumpJson(value.text(i)) : value.text(i));
    }
    return "[" + text + "]";
}

QString readable(std::string_view text) {
    return linesOf(text.substr(0, longestShown)) + (text.size() > longestShown ? "…" : "");
}

/// A GGUF has its own among its entries.
std::shared_ptr<const TypedValue> tokensBeside(const Checkpoint& model) {
    const auto table = std::ranges::find_if(model.tensors, hasTokenRows);
    if (table == model.tensors.end() || !model.typedMetadata.empty()) {
        return nullptr;
    }
    const std::vector<std::string> tokens = readTokens(model, table->shape[0]);
    return tokens.empty() ? nullptr : std::make_shared<TypedValue>(TypedValue::ofStrings(tokens));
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
    : Page(document), tree_(new QTreeWidget), reader_(new QPlainTextEdit),
      edit_(makeButton("Edit…", this, [this] { edit(currentEntry()); })),
      remove_(makeButton("Remove", this, [this] { removeOrRestore(); })) {
    tree_->setAccessibleName("Entries");
    tree_->setFrameShape(QFrame::NoFrame);
    tree_->setUniformRowHeights(true);
    tree_->setAllColumnsShowFocus(true);
    const bool isTyped = !document.checkpoint().typedMetadata.empty();
    tree_->setHeaderLabels(isTyped ? QStringList{"Key", "Value", "Plan", "Type"} : QStringList{"Key", "Value", "Plan"});
    if (isTyped) {
        tree_->header()->moveSection(3, 2);
    }
    tree_->header()->setStretchLastSection(false);
    tree_->header()->setSectionResizeMode(1, QHeaderView::Stretch);
    tree_->setColumnWidth(0, 230);
    tree_->setColumnWidth(2, 80);
    addToHeading(makeButton("Add…", this, [this] { edit(nullptr); }));
    edit_->setAccessibleName("Edit metadata");
    remove_->setAccessibleName("Remove metadata");
    addToHeading(edit_);
    addToHeading(remove_);
    reader_->setAccessibleName("Whole value");
    reader_->setReadOnly(true);
    reader_->setTabChangesFocus(true);
    reader_->setFrameShape(QFrame::NoFrame);
    setContent(makeSplitter("metadata", Qt::Vertical, tree_, reader_, {650, 350}));
    setHeading("Metadata", "Changes join the plan, and are written by the export.");

    connect(&document.editor, &PlanEditor::planChanged, this, [this, &document] {
        if (shownEdits_ != document.editor.plan().metadata) {
            invalidate();
        }
    });
    connect(tree_, &QTreeWidget::currentItemChanged, this, &MetadataPage::followCurrent);
    connect(tree_, &QTreeWidget::itemExpanded, this,
            [](QTreeWidgetItem* item) { static_cast<ValueItem*>(item)->fill(); });
    connect(tree_, &QTreeWidget::itemActivated, this, [this](const QTreeWidgetItem* item) {
        if (item->childIndicatorPolicy() != QTreeWidgetItem::ShowIndicator && edit_->isEnabled()) {
            edit(currentEntry());
        }
    });
}

void MetadataPage::refresh() {
    if (!notes_) {
        task().run(
            "Reading",
            [source = document().catalog->checkpoint] {
                return std::pair(readNotesBeside(*source), tokensBeside(*source));
            },
            [this](auto beside) {
                std::tie(notes_, tokens_) = std::move(beside);
                invalidate();
            });
        return;
    }
    const int wasAt = tree_->indexOfTopLevelItem(tree_->currentItem());
    const Metadata& original = document().checkpoint().metadata;
    tree_->clear();
    entries_.clear();
    for (const auto& [key, value] : original) {
        entries_.push_back({key, value});
    }
    shownEdits_ = document().editor.plan().metadata;
    for (const MetadataEdit& edit : shownEdits_) {
        const auto found = std::ranges::find(entries_, edit.key, &MetadataEdit::key);
        (found == entries_.end() ? entries_.emplace_back() : *found) = edit;
    }
    QList<QTreeWidgetItem*> rows;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        const QString key = textOf(entries_[i].key);
        const QString state = stateOf(entries_[i], i < original.size() ? &original[i].second : nullptr);
        const auto typed = document().checkpoint().typedMetadata.find(entries_[i].key);
        const bool isTyped = typed != document().checkpoint().typedMetadata.end();
        rows << (isTyped && state.isEmpty() ? ValueItem::ofTyped(key, typed->second)
                                            : ValueItem::ofText(key, entries_[i].value.value_or("")));
        rows.back()->setText(2, state);
        if (tree_->columnCount() > 3) {
            rows.back()->setText(3, isTyped ? textOf(typed->second->typeLabel()) : "string");
        }
    }
    for (const auto& [name, text] : *notes_) {
        rows << ValueItem::ofText(textOf(name), text);
        rows.back()->setToolTip(0, "A file beside the weights. It can be read here, but not edited.");
    }
    if (tokens_) {
        rows << ValueItem::ofTyped("the tokenizer's tokens", tokens_);
    }
    tree_->addTopLevelItems(rows);
    tree_->setCurrentItem(tree_->topLevelItem(std::max(0, wasAt)));
    followCurrent();
    if (rows.empty()) {
        showNotice("This model has no metadata.", "Add an Entry…", [this] { edit(nullptr); });
    }
}

const MetadataEdit* MetadataPage::currentEntry() const {
    QModelIndex index = tree_->currentIndex();
    while (index.parent().isValid()) {
        index = index.parent();
    }
    const auto at = static_cast<std::size_t>(index.row());
    return at < entries_.size() ? &entries_[at] : nullptr;
}

void MetadataPage::followCurrent() {
    const MetadataEdit* entry = currentEntry();
    const TypedValue* typed = entry ? findTyped(document().checkpoint(), entry->key) : nullptr;
    const auto* item = static_cast<const ValueItem*>(tree_->currentItem());
    reader_->setPlainText(item ? readable(item->longText()) : QString());
    reader_->setHidden(item == nullptr || item->longText().empty());
    edit_->setEnabled(entry != nullptr && (typed == nullptr || typed->size() <= longestEditable));
    remove_->setEnabled(entry != nullptr);
    remove_->setText(entry && !entry->value ? "Restore" : "Remove");
}

void MetadataPage::edit(const MetadataEdit* entry) {
    const Checkpoint& checkpoint = document().checkpoint();
    MetadataEdit shown = entry ? *entry : MetadataEdit();
    const TypedValue* typed = findTyped(checkpoint, shown.key);
    if (typed && (!shown.value || shown.value == *findValue(checkpoint.metadata, shown.key))) {
        shown.value = editableText(*typed);
    }
    if (const auto edited = askMetadata(this, shown, checkpoint); edited && (edited != shown || !entry->value)) {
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
    document().editor.editPlan("metadata", [&](Plan& plan) {
        std::erase_if(plan.metadata, [&](const MetadataEdit& edit) { return edit.key == wanted.key; });
        if (wanted.value != (original ? std::optional(*original) : std::nullopt)) {
            plan.metadata.push_back(wanted);
        }
    });
}

} // namespace ingot::ui
