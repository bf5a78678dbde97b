#include "tests/bench/window/launch.h"

#include "core/io/error.h"
#include "ui/document/paths.h"
#include "ui/main_window.h"
#include "ui/widgets/theme.h"

#include <QApplication>
#include <QElapsedTimer>
#include <QProcess>

namespace ingot::bench {
namespace {

/// Prints a line once the widget with this accessible name, or its viewport, has been painted and flushed.
class PaintWatcher : public QObject {
public:
    explicit PaintWatcher(QString name) : name_(std::move(name)) { qApp->installEventFilter(this); }

    bool eventFilter(QObject* watched, QEvent* event) override {
        const auto isWanted = [this](const QObject* object) {
            return object && object->property("accessibleName") == name_;
        };
        if (event->type() == QEvent::Paint && (isWanted(watched) || isWanted(watched->parent()))) {
            QMetaObject::invokeMethod(this, report, Qt::QueuedConnection);
        }
        return false;
    }

private:
    static void report() {
        fmt::print("painted\n");
        std::fflush(stdout);
        QApplication::quit();
    }

    QString name_;
};

} // namespace

double timeLaunch(const QString& path) {
    QProcess process;
    QElapsedTimer timer;
    timer.start();
    process.start(QApplication::applicationFilePath(), {"--launch", path});
    if (!process.waitForReadyRead()) {
        fail("The launched window never painted");
    }
    const double elapsed = static_cast<double>(timer.nsecsElapsed()) / 1e6;
    process.waitForFinished();
    return elapsed;
}

int runLaunched(const QString& path) {
    const PaintWatcher watcher("Tensors");
    if (path.isEmpty()) {
        QWidget empty;
        empty.setAccessibleName("Tensors");
        empty.resize(1400, 860);
        empty.show();
        return QApplication::exec();
    }
    ui::installTheme();
    ui::MainWindow window;
    window.open({ui::toPath(path)});
    window.show();
    return QApplication::exec();
}

} // namespace ingot::bench
