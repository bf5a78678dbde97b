#pragma once

#include "ui/document/document.h"
#include "ui/widgets/controls.h"

class QListWidget;
class QToolButton;

namespace ingot::ui {

/// The plan as a list: its merges, its rules in order, and then its other edits.
class PlanPanel : public QWidget {
public:
    explicit PlanPanel(Document& document);

private:
    QToolButton* addTool(const QString& text, const QString& tip, const QKeySequence& key, std::function<void()> act);
    void addEntry(const QString& text, const QString& tip, std::function<void(Plan&)> remove);
    void refresh();
    void followCurrent();
    /// The current row, if it is a rule.
    [[nodiscard]] std::optional<std::size_t> currentRule() const;
    [[nodiscard]] bool isOnMerge() const;
    void editEntry();
    void removeEntry();
    void moveRule(int step);

    Document& document_;
    QListWidget* list_;
    QLabel* empty_;
    std::vector<std::function<void(Plan&)>> removers_; ///< One for each row.
    QToolButton* edit_;
    QToolButton* up_;
    QToolButton* down_;
    QToolButton* remove_;
};

} // namespace ingot::ui
