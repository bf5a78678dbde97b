#include "ui/pages/run_view.h"

#include "ui/document/text.h"
#include "ui/widgets/table_view.h"

namespace ingot::ui {
namespace {

std::size_t rowOf(const fs::path& model, std::span<const RunCheckpoint> run) {
    const auto isOwn = [&](const RunCheckpoint& each) { return each.path / "" == model / ""; };
    return static_cast<std::size_t>(std::ranges::find_if(run, isOwn) - run.begin());
}

} // namespace

RunView::RunView(Document& document, std::vector<RunCheckpoint> run)
    : document_(document), run_(std::move(run)), own_(rowOf(document.checkpoint().path, run_)),
      table_(
          new TableView("Checkpoints", {{"Checkpoint"}, {"Training loss", 13, true}, {"Evaluation loss", 14, true}})),
      open_(makeButton("Open", this, [this] { document_.openInstead({run_[chosen_].path}); })),
      compare_(makeButton("Compare", this, [this] { compare(); })) {
    compare_->setAccessibleName("Compare checkpoints");
    compare_->setToolTip(
        "See what changed between this checkpoint and the open one.\nThe earlier of the two is then the open one.");
    table_->setCount(run_.size(), [this](std::size_t row, int column) {
        if (column == 0) {
            return Cell{run_[row].path.filename().string() + (row == own_ ? " (open)" : "")};
        }
        return numberCell(column == 1 ? run_[row].trainingLoss : run_[row].evaluationLoss);
    });
    setLayout(row({Grow{table_}, column({compare_, open_, Stretch{}}, {0, 6, 0, 0}, 4)}, {8, 0, 14, 0}, 12));
    // The one before the open one is the likeliest to be wanted.
    choose(own_ + 1 < run_.size() ? own_ + 1 : 0);
    connect(table_, &TableView::chosen, this, &RunView::choose);
}

void RunView::choose(std::size_t row) {
    chosen_ = row;
    table_->highlight(row);
    open_->setEnabled(row != own_);
    compare_->setEnabled(row != own_);
}

/// The earlier of the two is always the one before.
void RunView::compare() {
    if (chosen_ < own_) {
        document_.compareWith(run_[chosen_].path);
    } else {
        document_.openInstead({run_[chosen_].path, document_.checkpoint().path});
    }
}

} // namespace ingot::ui
