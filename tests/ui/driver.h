#pragma once

#include "ui/document/document.h"
#include "ui/main_window.h"

#include <QAbstractItemView>

namespace ingot::ui {

/// Works a real window as a user would: by menus, buttons, keys and drops, finding widgets by the names that a screen
/// reader gives them. What it cannot find or do, it throws.
class Driver {
public:
    Driver();

    MainWindow window;
    /// How many clicks of the mouse a user would have made so far.
    mutable int clicks = 0;
    /// How long any one wait may take.
    static inline std::chrono::minutes patience{2}; // NOLINT(bugprone-throwing-static-initialization)

    [[nodiscard]] Document& document() const;

    /// The visible widget with this accessible name or object name, or the button with this text.
    template <typename Widget = QWidget>
    [[nodiscard]] Widget& find(const QString& name) const {
        return dynamic_cast<Widget&>(require(name, Widget::staticMetaObject));
    }
    [[nodiscard]] bool shows(const QString& name) const { return search(name, QWidget::staticMetaObject) != nullptr; }
    [[nodiscard]] std::string text(const QString& label) const;
    /// Each top row of a list or table, with its cells joined by " | ".
    [[nodiscard]] std::vector<std::string> rows(const QString& view) const;

    /// Each of these then waits until the window has nothing left to do.
    void drop(const std::vector<fs::path>& paths);
    void trigger(const QString& menuItem) const;
    void click(const QString& button) const;
    void choose(const QString& choice, const QString& item) const;
    void type(const QString& field, const QString& text) const;
    void press(const QString& widget, Qt::Key key) const;
    /// Clicks the first row that has a cell containing `text`.
    void clickRow(const QString& view, const QString& text) const;
    /// Selects tensors through the filter.
    void select(const QString& pattern) const;
    /// Goes through File > Export, and leaves the dialog open on its result.
    void exportTo(const fs::path& destination) const;
    /// Runs `open`, which brings up a modal dialog, and `answer` while that is up.
    static void inDialog(const std::function<void()>& open, const std::function<void()>& answer);

    [[nodiscard]] bool isBusy() const;
    void settle() const;
    /// Runs the event loop, without sleeping past the moment that the condition holds.
    static void waitUntil(const std::function<bool()>& condition);

private:
    [[nodiscard]] QWidget* search(const QString& name, const QMetaObject& type) const;
    [[nodiscard]] QWidget& require(const QString& name, const QMetaObject& type) const;
};

} // namespace ingot::ui
