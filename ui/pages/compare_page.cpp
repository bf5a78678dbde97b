#include "ui/pages/compare_page.h"

#include "core/analysis/diff.h"
#include "core/formats/registry.h"
#include "ui/dialogs/files.h"
#include "ui/document/text.h"
#include "ui/pages/pair_view.h"
#include "ui/widgets/figures.h"
#include "ui/widgets/table_view.h"
#include "ui/widgets/task_bar.h"

#include <QMenu>
#include <QStackedWidget>
#include <QTabBar>
#include <QTabWidget>

namespace ingot::ui {

/// A matching as one list: what differs in structure, and then the pairs.
struct ComparePage::Comparison {
    struct Row {
        const Tensor* before = nullptr;
        const Tensor* after = nullptr;
        std::optional<std::size_t> pair;
    };

    Comparison(CheckpointPtr open, CheckpointPtr other)
        : a(std::move(open)), b(std::move(other)), matching(matchTensors(*a, *b)) {
        for (const std::size_t i : matching.onlyInA) {
            rows.push_back({.before = &a->tensors[i]});
        }
        for (const std::size_t i : matching.onlyInB) {
            rows.push_back({.after = &b->tensors[i]});
        }
        for (const auto& [i, j] : matching.reshaped) {
            rows.push_back({&a->tensors[i], &b->tensors[j]});
        }
        for (std::size_t pair = 0; const auto& [i, j] : matching.pairs) {
            rows.push_back({&a->tensors[i], &b->tensors[j], pair++});
        }
    }

    static std::string changeIn(const Row& row, const Difference* difference) {
        if (!row.before || !row.after) {
            return row.after ? "added" : "removed";
        }
        if (!row.pair) {
            return "reshaped " + formatShape(row.before->shape) + " → " + formatShape(row.after->shape);
        }
        if (row.before->typeLabel() != row.after->typeLabel()) {
            return row.before->typeLabel() + " → " + row.after->typeLabel();
        }
        if (!difference) {
            return {};
        }
        return difference->identical() ? "identical" : "values differ";
    }

    CheckpointPtr a;
    CheckpointPtr b;
    Matching matching;
    std::vector<Row> rows;
};

ComparePage::ComparePage(Document& document)
    : Page(document), views_(new QStackedWidget),
      figures_(new Figures({"Changed", "Identical", "Added", "Removed", "Reshaped", "SQNR", "Size"}, 1.1)),
      tabs_(new QTabWidget),
      tensors_(
          new TableView("Compared tensors", {{"Tensor"}, {"Change", 24}, {"SQNR", 8, true}, {"Max error", 10, true}})),
      metadata_(new TableView("Changed metadata", {{"Key", 22}, {"Before"}, {"After"}})),
      pair_(new PairView("compare")) {
    figures_->widen(6);
    tabs_->setDocumentMode(true);
    tabs_->tabBar()->setAccessibleName("Kind of difference");
    tabs_->addTab(tensors_, "Tensors");
    tabs_->addTab(metadata_, "Metadata");
    views_->addWidget(widgetOf(column({figures_, tabs_})));
    views_->addWidget(pair_);
    setContent(views_);
    addToHeading(new TaskBar(pairTask_));
    offerWayBack();

    auto* choose = new QPushButton("Compare With");
    choose->setMenu(new QMenu(choose));
    choose->menu()->addAction("&File…", this, [this, &document] { askToCompare(this, document, PathKind::File); });
    choose->menu()->addAction("F&older…", this, [this, &document] { askToCompare(this, document, PathKind::Folder); });
    addToHeading(choose);

    connect(&document, &Document::comparedPathChanged, this, [this] {
        comparison_.reset();
        invalidate();
    });
    // Selecting must not abandon a comparison that is under way.
    connect(&document, &Document::selectionChanged, this, [this] {
        if (comparison_ && isVisible()) {
            showSelection();
        } else if (comparison_) {
            markStale();
        }
    });
    connect(&pairTask_, &Task::failed, this, [this](const QString& message) { showNotice(message); });
    connect(tensors_, &TableView::chosen, this, [this, &document](std::size_t row) {
        if (const Tensor* tensor = comparison_->rows[row].before) {
            document.select({{document.indexOf(*tensor)}});
        }
    });
}

void ComparePage::refresh() {
    if (document().comparedPath().empty()) {
        setHeading("Compare", {});
        showNotice("See how another checkpoint differs from this one, across formats and through quantization.\n"
                   "Choose it here, or drop two models on the window.",
                   "Choose a File…", [this] { askToCompare(this, document(), PathKind::File); });
    } else if (comparison_ && (differences_ || task().isRunning())) {
        showSelection();
    } else {
        open();
    }
}

void ComparePage::open() {
    comparison_.reset();
    differences_.reset();
    pairTask_.abandon();
    tensors_->clear();
    metadata_->clear();
    figures_->setValues({});
    views_->setCurrentIndex(0);
    setHeading(textOf(modelName(document().comparedPath())), {});
    task().stream("Comparing", [this, a = document().catalog()->checkpoint,
                                path = document().comparedPath()](const Task::Post& post) {
        const auto comparison = makeLarge<Comparison>(a, openCheckpoint(wholeModelOf(path)));
        post([this, comparison] {
            comparison_ = comparison;
            showSummary();
            showSelection();
        });
        const auto differences =
            std::make_shared<const std::vector<Difference>>(comparePairs(*a, *comparison->b, comparison->matching));
        post([this, differences] {
            differences_ = differences;
            showSummary();
        });
    });
}

void ComparePage::showSummary() {
    const Matching& matching = comparison_->matching;
    figures_->setValues({"–", "–", formatWhole(matching.onlyInB.size()), formatWhole(matching.onlyInA.size()),
                         formatWhole(matching.reshaped.size()), "–",
                         formatChange(comparison_->a->storedSize(), comparison_->b->storedSize())});
    if (differences_) {
        const auto identical = static_cast<std::size_t>(std::ranges::count_if(*differences_, &Difference::identical));
        Difference changed;
        for (const Difference& difference : *differences_) {
            changed.merge(difference.identical() ? Difference() : difference);
        }
        figures_->setValue(0, formatWhole(differences_->size() - identical));
        figures_->setValue(1, formatWhole(identical));
        figures_->setValue(5, formatDecibels(changed.sqnrDb()));
    }
    tensors_->setCount(comparison_->rows.size(), [all = comparison_, known = differences_](std::size_t i, int column) {
        const Comparison::Row& row = all->rows[i];
        const Difference* difference = known && row.pair ? &(*known)[*row.pair] : nullptr;
        if (column < 2) {
            return Cell{column == 0 ? (row.before ? row.before : row.after)->name
                                    : Comparison::changeIn(row, difference)};
        }
        if (!difference) {
            return Cell();
        }
        return column == 2 ? decibelCell(difference->sqnrDb()) : numberCell(difference->maxAbsError);
    });
    std::vector<std::vector<std::string>> changes;
    changes.reserve(matching.metadata.size());
    for (const auto& [key, before, after] : matching.metadata) {
        changes.push_back({key, before.value_or("(absent)"), after.value_or("(absent)")});
    }
    tabs_->setTabText(1, textOf("Metadata ({})", changes.size()));
    metadata_->setRows(std::move(changes));
}

void ComparePage::showSelection() {
    showContent();
    pairTask_.abandon();
    pair_->clear(false);
    const Matching& matching = comparison_->matching;
    QString detail = textOf("Before: {} · After: {}", modelName(comparison_->a->path), modelName(comparison_->b->path));
    if (matching.prefixA != matching.prefixB) {
        detail += textOf(" · names matched with the prefix “{}” as “{}”", matching.prefixA, matching.prefixB);
    }
    const bool isOne = document().current() != nullptr;
    setHeading(isOne ? scopeName() : "All differences", detail);
    views_->setCurrentIndex(isOne ? 1 : 0);
    if (isOne) {
        showPair(document().selection().tensors.front());
    }
}

void ComparePage::showPair(std::size_t tensor) {
    const Comparison::Row row =
        *std::ranges::find(comparison_->rows, &comparison_->a->tensors[tensor], &Comparison::Row::before);
    if (!row.pair || !row.before->isReadable() || !row.after->isReadable()) {
        showNotice(row.pair ? "This tensor has no values to show."
                            : textOf("There are no values to compare: this tensor was {}.",
                                     Comparison::changeIn(row, nullptr)));
        return;
    }
    pair_->setSizes(row.before->storedSize(), row.after->storedSize());
    pairTask_.run(
        "Reading", [row, owner = comparison_] { return preview(std::array{TensorPair{row.before, row.after}}); },
        [this, row](Preview measured) {
            pair_->setPreview(std::move(measured));
            pair_->setPair(*row.before, *row.after);
        });
}

} // namespace ingot::ui
