#pragma once

#include <QKeySequence>
#include <QObject>
#include <QUndoGroup>

class QMenu;

namespace ingot::ui {

class Document;
class MainWindow;
class Workspace;

/// The menu bar: every command with its shortcut, enabled while it has something to act on.
class Menus : public QObject {
public:
    explicit Menus(MainWindow& window);

    /// Null while no model is open.
    void follow(Workspace* workspace);
    /// The commands for selected tensors, for a context menu.
    [[nodiscard]] const QList<QAction*>& tensorActions() const { return tensorActions_; }

private:
    enum class Needs : std::uint8_t { Model, Selection, OneTensor, Draft, Plan, FreeNames };

    QAction* add(QMenu* menu, const QString& text, const QKeySequence& key, Needs needs,
                 std::function<void(Workspace&)> command);
    void addFileMenu(QMenu* menu);
    void addEditMenu(QMenu* menu);
    void addViewMenu(QMenu* menu);
    void addConvertMenu(QMenu* menu);
    void addHelpMenu(QMenu* menu);
    void listTypes(QMenu* menu);
    void enableActions();
    static bool has(const Document& document, Needs needs);

    MainWindow& window_;
    Workspace* workspace_ = nullptr;
    QUndoGroup undo_;
    std::vector<std::pair<QAction*, Needs>> actions_;
    QList<QAction*> tensorActions_;
    QAction* grouped_ = nullptr;
};

} // namespace ingot::ui
