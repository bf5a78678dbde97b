#pragma once

#include "core/analysis/training_run.h"
#include "ui/document/document.h"
#include "ui/widgets/controls.h"

namespace ingot::ui {

class TableView;

/// The checkpoints of the training run that the open model belongs to. Another can be opened, or compared with it.
class RunView : public QWidget {
public:
    RunView(Document& document, std::vector<RunCheckpoint> run);

private:
    void choose(std::size_t row);
    void compare();

    Document& document_;
    std::vector<RunCheckpoint> run_; ///< The latest first.
    std::size_t own_;                ///< The row of the open model.
    std::size_t chosen_ = 0;
    TableView* table_;
    QPushButton* open_;
    QPushButton* compare_;
};

} // namespace ingot::ui
