#pragma once

#include "ui/pages/page.h"

class QTreeWidget;

namespace ingot::ui {

/// The model's metadata as the plan leaves it, with JSON values as trees.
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

    std::vector<MetadataEdit> entries_; ///< One for each top row; without a value if the plan removes it.
    QTreeWidget* tree_;
    QPushButton* edit_;
    QPushButton* remove_;
};

} // namespace ingot::ui
