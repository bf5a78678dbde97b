#pragma once

#include "ui/document/task.h"

#include <QTimer>
#include <QWidget>

class QLabel;
class QProgressBar;

namespace ingot::ui {

/// A task's progress, with a Stop button. It shows itself only once the task has run long enough to be noticed.
class TaskBar : public QWidget {
public:
    explicit TaskBar(Task& task);

private:
    void follow();
    void showProgress();

    Task& task_;
    QLabel* label_;
    QProgressBar* progress_;
    QTimer timer_;
};

} // namespace ingot::ui
