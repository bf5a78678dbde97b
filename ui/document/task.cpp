#include "ui/document/task.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/system.h"
#include "ui/document/text.h"

#include <QCoreApplication>
#include <QElapsedTimer>
#include <QThreadPool>

namespace ingot::ui {
namespace {

constexpr int longWorkMs = 500;

/// These threads mostly wait on the core's workers. There are enough that a short task never queues behind long ones.
QThreadPool* pool() {
    static QThreadPool* const threads = [] {
        auto* created = new QThreadPool(QCoreApplication::instance());
        created->setMaxThreadCount(32);
        return created;
    }();
    return threads;
}

} // namespace

struct Task::Run {
    Job job;
    bool abandoned = false; ///< For the GUI thread only.
};

Task::~Task() {
    blockSignals(true);
    abandon();
}

void Task::stream(const QString& label, std::function<void(const Post&)> work) {
    label_ = label;
    const auto run = std::make_shared<Run>();
    const Post post = [run](std::function<void()> deliver) {
        QMetaObject::invokeMethod(pool(), [run, deliver = std::move(deliver)] {
            if (!run->abandoned) {
                deliver();
            }
        });
    };
    setRun(run);
    pool()->start([this, run, post, work = std::move(work)] {
        QElapsedTimer timer;
        timer.start();
        try {
            const Job::Scope scope(run->job);
            run->job.throwIfCancelled();
            work(post);
            post([this] { abandon(); });
        } catch (const Cancelled&) {
            post([this] {
                abandon();
                Q_EMIT stopped();
            });
        } catch (const std::exception& error) {
            post([this, message = sentence(error.what())] {
                abandon();
                Q_EMIT failed(message);
            });
        }
        // The next work may be on another thread, which could not use what this one has freed.
        if (timer.hasExpired(longWorkMs)) {
            releaseFreeMemory();
        }
    });
}

void Task::abandon() {
    if (run_) {
        setRun(nullptr);
    }
}

void Task::stop() {
    if (run_) {
        run_->job.cancel();
    }
}

const Job& Task::job() const {
    return run_->job;
}

void Task::setRun(std::shared_ptr<Run> run) {
    if (run_) {
        run_->abandoned = true;
        run_->job.cancel();
    }
    run_ = std::move(run);
    Q_EMIT runningChanged();
}

void destroyOffGuiThread(std::function<void()> destroy) {
    const QCoreApplication* application = QCoreApplication::instance();
    if (application && application->thread() == QThread::currentThread()) {
        pool()->start(std::move(destroy));
    } else {
        destroy();
    }
}

} // namespace ingot::ui
