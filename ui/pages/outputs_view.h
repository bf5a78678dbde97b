#pragma once

#include "core/run/compare_outputs.h"
#include "ui/document/task.h"

#include <QWidget>

class QLabel;
class QPlainTextEdit;
class QPushButton;

namespace ingot::ui {

class Figures;
class XyChart;

/// Whether a language model is still good: what it and its changed form predict for a text. It works only while it
/// shows.
class OutputsView : public QWidget {
public:
    /// Runs both models, on a worker thread.
    using Run = std::function<OutputComparison(std::string_view text)>;

    OutputsView();

    /// Outdates what it shows. With null, there is nothing to run.
    void setRun(Run run);
    /// Lets a poor verdict offer tuning, until the next setRun().
    void offerTuning(std::function<void()> tune) { tune_ = std::move(tune); }
    /// Calls `offer` a moment later, if Ingot can run this model.
    void whenRunnable(CheckpointPtr model, std::function<void()> offer);

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    void start();
    void askForText();
    void showOutputs(const OutputComparison& outputs);

    Run run_;
    std::function<void()> tune_;
    bool isStale_ = false;
    std::string ownText_; ///< Empty for the built-in one.
    Task task_{this};
    Task runnableTask_{this};
    QLabel* verdict_;
    QLabel* problem_;
    QPushButton* again_;
    QLabel* advice_;
    QPushButton* tuneButton_;
    Figures* figures_;
    QPlainTextEdit* text_;
    XyChart* layers_;
};

} // namespace ingot::ui
