#pragma once

#include "ui/pages/page.h"

class QPlainTextEdit;
class QTreeWidget;

namespace ingot::ui {

/// The model's metadata as the plan leaves it, and its configs, with JSON values as trees.
class MetadataPage : public Page {
public:
    explicit MetadataPage(Document& document);

private:
    void refresh() override;
    /// The entry that the current row is, or is inside.
    [[nodiscard]] const MetadataEdit* currentEntry() const;
    void followCurrent();
    void edit(const MetadataEdit* entry);
    void removeOrRestore();
    void change(const MetadataEdit& wanted);

    std::vector<MetadataEdit> shownEdits_;
    std::vector<MetadataEdit> entries_;        ///< One for each top row; without a value if the plan removes it.
    std::shared_ptr<const TypedValue> tokens_; ///< Those of the tokenizer beside the weights; may be null.
    std::optional<Metadata> notes_;            ///< The folder's configs, whose rows follow those of the entries.
    QTreeWidget* tree_;
    QPlainTextEdit* reader_;
    QPushButton* edit_;
    QPushButton* remove_;
};

} // namespace ingot::ui
