#include "ui/widgets/task_bar.h"

#include "core/io/job.h"
#include "ui/widgets/controls.h"

#include <QProgressBar>
#include <QToolButton>

namespace ingot::ui {

TaskBar::TaskBar(Task& task) : task_(task), label_(makeLabel({}, Tone::Muted)), progress_(new QProgressBar) {
    progress_->setAccessibleName("Progress");
    progress_->setFixedSize(90, fontMetrics().height());
    auto* stop = new QToolButton;
    stop->setText("Stop");
    stop->setAutoRaise(true);
    stop->setFixedHeight(fontMetrics().height() + 2);
    setLayout(row({label_, progress_, stop}));
    hide();

    timer_.setInterval(200);
    connect(stop, &QToolButton::clicked, &task_, &Task::stop);
    connect(&timer_, &QTimer::timeout, this, &TaskBar::showProgress);
    connect(&task_, &Task::runningChanged, this, &TaskBar::follow);
    follow();
}

void TaskBar::follow() {
    if (task_.isRunning()) {
        timer_.start();
    } else {
        timer_.stop();
        hide();
    }
}

void TaskBar::showProgress() {
    const int percent = static_cast<int>(100 * task_.job().fraction());
    label_->setText(task_.label() + (task_.job().total() > 0 ? QString(" %1%").arg(percent) : "…"));
    progress_->setValue(percent);
    show();
}

} // namespace ingot::ui
