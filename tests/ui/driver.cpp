#include "tests/ui/driver.h"

#include "core/io/error.h"
#include "ui/document/paths.h"
#include "ui/pages/workspace.h"

#include <QApplication>
#include <QDeadlineTimer>
#include <QDialog>
#include <QDropEvent>
#include <QLineEdit>
#include <QMenu>
#include <QMimeData>
#include <QTest>

namespace ingot::ui {
namespace {

QString plain(QString text) {
    return text.remove('&').remove("…");
}

QString rowText(const QAbstractItemModel& model, int row) {
    QStringList cells;
    for (int column = 0; column < model.columnCount(); ++column) {
        cells << model.index(row, column).data().toString();
    }
    return cells.join(" | ");
}

} // namespace

Driver::Driver() {
    window.resize(1280, 720);
    window.show();
    if (!QTest::qWaitForWindowExposed(&window)) {
        fail("The window did not appear");
    }
}

Document& Driver::document() const {
    if (!window.workspace()) {
        fail("No model is open");
    }
    return window.workspace()->document();
}

QWidget* Driver::search(const QString& name, const QMetaObject& type) const {
    const QWidget* modal = QApplication::activeModalWidget();
    for (QWidget* widget : (modal ? modal : &window)->findChildren<QWidget*>()) {
        const auto* button = qobject_cast<QAbstractButton*>(widget);
        const bool isNamed = widget->accessibleName() == name || widget->objectName() == name ||
                             (button != nullptr && plain(button->text()) == name);
        if (isNamed && widget->isVisible() && type.cast(widget)) {
            return widget;
        }
    }
    return nullptr;
}

QWidget& Driver::require(const QString& name, const QMetaObject& type) const {
    QWidget* widget = search(name, type);
    if (!widget) {
        fail("No {} called “{}” is showing", type.className(), name.toStdString());
    }
    return *widget;
}

std::string Driver::text(const QString& label) const {
    return find<QLabel>(label).text().toStdString();
}

std::vector<std::string> Driver::rows(const QString& view) const {
    const QAbstractItemModel& model = *find<QAbstractItemView>(view).model();
    std::vector<std::string> texts;
    for (int row = 0; model.hasIndex(row, 0); ++row) {
        texts.push_back(rowText(model, row).toStdString());
    }
    return texts;
}

void Driver::drop(const std::vector<fs::path>& paths) {
    QList<QUrl> urls;
    for (const fs::path& path : paths) {
        urls << QUrl::fromLocalFile(fromPath(path));
    }
    QMimeData data;
    data.setUrls(urls);
    // Sent to the native window, which routes them to whatever is under the pointer.
    const QPoint at = window.rect().center();
    QDragEnterEvent enter(at, Qt::CopyAction | Qt::MoveAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(window.windowHandle(), &enter);
    QDropEvent event(at, Qt::CopyAction | Qt::MoveAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(window.windowHandle(), &event);
    settle();
}

void Driver::trigger(const QString& menuItem) const {
    // Shortest first, so that "Compare" is not taken for the start of "Compare with File".
    QList<QAction*> actions = window.findChildren<QAction*>();
    std::ranges::sort(actions, {}, [](const QAction* action) { return action->text().size(); });
    for (QAction* action : actions) {
        if (plain(action->text()).startsWith(menuItem) && action->isEnabled() && action->menu() == nullptr) {
            clicks += 2;
            action->trigger();
            settle();
            return;
        }
    }
    fail("No menu item “{}” is enabled", menuItem.toStdString());
}

void Driver::click(const QString& button) const {
    auto& found = find<QAbstractButton>(button);
    if (!found.isEnabled()) {
        fail("The button “{}” is disabled", button.toStdString());
    }
    ++clicks;
    QTest::mouseClick(&found, Qt::LeftButton, {}, {8, found.height() / 2});
    settle();
}

void Driver::choose(const QString& choice, const QString& item) const {
    auto& box = find<QComboBox>(choice);
    const int index = box.findText(item, Qt::MatchStartsWith);
    if (index < 0) {
        fail("“{}” does not offer “{}”", choice.toStdString(), item.toStdString());
    }
    clicks += 2;
    box.setCurrentIndex(index);
    Q_EMIT box.activated(index);
    settle();
}

void Driver::type(const QString& field, const QString& text) const {
    auto& line = find<QLineEdit>(field);
    clicks += line.window()->focusWidget() == &line ? 0 : 1;
    line.selectAll();
    line.insert(text);
    settle();
}

void Driver::press(const QString& widget, Qt::Key key) const {
    QTest::keyClick(&find(widget), key);
    settle();
}

void Driver::clickRow(const QString& view, const QString& text) const {
    auto& found = find<QAbstractItemView>(view);
    for (int row = 0; row < found.model()->rowCount(); ++row) {
        if (rowText(*found.model(), row).contains(text)) {
            const QModelIndex index = found.model()->index(row, 0);
            ++clicks;
            found.scrollTo(index);
            QTest::mouseClick(found.viewport(), Qt::LeftButton, {}, found.visualRect(index).center());
            settle();
            return;
        }
    }
    fail("“{}” has no row with “{}”", view.toStdString(), text.toStdString());
}

void Driver::select(const QString& pattern) const {
    type("Filter", pattern);
    press("Filter", Qt::Key_Return);
}

void Driver::exportTo(const fs::path& destination) const {
    trigger("Export");
    type("Destination", fromPath(destination));
    click("Export");
    if (shows("Problem")) {
        fail("The export failed: {}", text("Problem"));
    }
}

void Driver::inDialog(const std::function<void()>& open, const std::function<void()>& answer) {
    std::exception_ptr failure = std::make_exception_ptr(Error("No dialog opened"));
    QTimer watch;
    QObject::connect(&watch, &QTimer::timeout, [&] {
        if (auto* dialog = qobject_cast<QDialog*>(QApplication::activeModalWidget())) {
            watch.stop();
            try {
                answer();
                failure = dialog->isVisible() ? std::make_exception_ptr(Error("The dialog stayed open")) : nullptr;
            } catch (const Error&) {
                failure = std::current_exception();
            }
            if (failure) {
                dialog->reject();
            }
        }
    });
    watch.start(1);
    open();
    if (failure) {
        std::rethrow_exception(failure);
    }
}

bool Driver::isBusy() const {
    return std::ranges::any_of(window.findChildren<Task*>(), &Task::isRunning);
}

void Driver::settle() const {
    waitUntil([this] { return !isBusy(); });
}

void Driver::waitUntil(const std::function<bool()>& condition) {
    const QDeadlineTimer deadline(patience);
    QTimer wake;
    wake.start(50);
    for (QApplication::processEvents(); !condition(); QApplication::processEvents(QEventLoop::WaitForMoreEvents)) {
        if (deadline.hasExpired()) {
            fail("The window never got there");
        }
    }
}

} // namespace ingot::ui
