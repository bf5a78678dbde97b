#pragma once

#include "ui/document/task.h"

#include <QElapsedTimer>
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
    QElapsedTimer stage_;
    double firstFraction_ = 0;
    double lastFraction_ = 0;
};

} // namespace ingot::ui
