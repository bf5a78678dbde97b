#pragma once

#include "ui/widgets/controls.h"

class QListWidget;

namespace ingot::ui {

/// What the window shows with no model open: ways to open one, and why the last attempt failed.
class StartPage : public QWidget {
    Q_OBJECT

public:
    StartPage();

    void showProblem(const QString& message);

Q_SIGNALS:
    void pathChosen(const QString& path);
    void sampleChosen();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLabel* problem_;
    QLabel* recentTitle_;
    QListWidget* recent_;
};

} // namespace ingot::ui
