#include "ui/widgets/task_bar.h"

#include "core/io/job.h"
#include "ui/document/text.h"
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
    stage_.invalidate();
    if (task_.isRunning()) {
        timer_.start();
    } else {
        timer_.stop();
        hide();
    }
}

void TaskBar::showProgress() {
    // A job may have several stages, each of which starts from nothing.
    const double fraction = task_.job().fraction();
    if (!stage_.isValid() || fraction < lastFraction_) {
        stage_.start();
        firstFraction_ = fraction;
    }
    lastFraction_ = fraction;
    const int percent = static_cast<int>(100 * fraction);
    QString text = task_.label() + (task_.job().total() > 0 ? QString(" %1%").arg(percent) : "…");
    if (const double seconds = static_cast<double>(stage_.elapsed()) / 1000; seconds > 2 && fraction > firstFraction_) {
        text += QString::fromStdString(" · " + formatDuration(seconds * (1 - fraction) / (fraction - firstFraction_)) +
                                       " left");
    }
    label_->setText(text);
    progress_->setValue(percent);
    show();
}

} // namespace ingot::ui
