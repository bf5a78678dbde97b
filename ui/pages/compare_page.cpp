#include "ui/pages/compare_page.h"

#include "core/convert/plan_edits.h"
#include "core/formats/registry.h"
#include "ui/charts/layer_lines.h"
#include "ui/dialogs/files.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/models/comparison.h"
#include "ui/pages/outputs_view.h"
#include "ui/pages/pair_view.h"
#include "ui/widgets/figures.h"
#include "ui/widgets/table_view.h"
#include "ui/widgets/task_bar.h"

#include <QMenu>
#include <QStackedWidget>
#include <QTabBar>
#include <QTabWidget>

namespace ingot::ui {

namespace {

Cell cellOf(const Comparison::Row& row, const Difference* difference, int column) {
    if (column == 1) {
        return {Comparison::changeIn(row, difference)};
    }
    if (!difference) {
        return {};
    }
    if (difference->mismatched > 0 && difference->noise == 0) {
        return {"–"};
    }
    switch (column) {
    case 2:
        return {formatPercent(relativeChangeOf(*difference)), relativeChangeOf(*difference)};
    case 3:
        return {formatCosine(cosineOf(*difference)), cosineOf(*difference)};
    case 4:
        return decibelCell(difference->sqnrDb());
    default:
        return numberCell(difference->maxAbsError);
    }
}

} // namespace

ComparePage::ComparePage(Document& document)
    : Page(document), views_(new QStackedWidget),
      figures_(new Figures({"Changed", "Identical", "Added", "Removed", "Reshaped", "Relative change (SQNR)", "Size"})),
      tabs_(new QTabWidget),
      showsIdentical_(makeCheckBox("Show identical", "List the tensors that did not change too.")),
      tensors_(new TableView("Compared tensors", {{"Tensor"},
                                                  {"Change", 17},
                                                  {"Relative", 8, true},
                                                  {"Cosine", 8, true},
                                                  {"SQNR", 8, true, true},
                                                  {"Largest", 9, true, true}})),
      layers_(new XyChart("Relative change by layer", XyChart::Style::Lines)),
      metadata_(new TableView("Changed metadata", {{"Key", 22}, {"Before"}, {"After"}})),
      pair_(new PairView(document.catalog)), outputs_(new OutputsView) {
    layers_->setAxes(wholeAxis(), {.format = formatPercent});
    layers_->setEmptyText("No tensor with a layer number has changed.");
    tabs_->setCornerWidget(showsIdentical_);
    tabs_->setDocumentMode(true);
    tabs_->tabBar()->setAccessibleName("Kind of difference");
    tabs_->addTab(tensors_, "Tensors");
    tabs_->addTab(widgetOf(column({layers_}, {0, 8, 0, 0})), "By Layer");
    tabs_->addTab(metadata_, "Metadata");
    const int judging = tabs_->addTab(widgetOf(column({outputs_}, {0, 8, 0, 0})), "Is It Still Good?");
    tabs_->setTabVisible(judging, false);
    outputs_->whenRunnable(document.catalog->checkpoint, [this, judging] { tabs_->setTabVisible(judging, true); });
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
    connect(&document.selector, &Selector::selectionChanged, this, [this] {
        if (comparison_ && isVisible()) {
            showSelection();
        } else if (comparison_) {
            markStale();
        }
    });
    connect(tabs_, &QTabWidget::currentChanged, this, [this](int tab) { showsIdentical_->setVisible(tab == 0); });
    connect(showsIdentical_, &QCheckBox::toggled, this, &ComparePage::listTensors);
    connect(layers_, &XyChart::picked, this, [&document](std::size_t tensor) { document.selector.select({{tensor}}); });
    connect(&pairTask_, &Task::failed, this, [this](const QString& message) { showNotice(message); });
    connect(tensors_, &TableView::chosen, this, [this, &document](std::size_t row) {
        if (const Tensor* tensor = comparison_->rows[row].before) {
            document.selector.select({{tensor->id}});
        }
    });
}

void ComparePage::refresh() {
    if (document().comparedPath().empty() && document().checkpoint().path == sampleFolder(DemoModel::Base)) {
        setHeading("Compare", {});
        showNotice("See how another checkpoint differs from this one. The sample comes with a fine-tuned copy.",
                   "Compare with the Fine-Tune",
                   [this] { document().compareWith(sampleFolder(DemoModel::FineTuned)); });
    } else if (document().comparedPath().empty()) {
        setHeading("Compare", {});
        showNotice("See how another checkpoint differs from this one, across formats and through quantization.\n"
                   "Choose it here, or drop two models on the window.",
                   "Choose a File…", [this] { askToCompare(this, document(), PathKind::File); });
    } else if (comparison_ && (changes_ || task().isRunning())) {
        showSelection();
    } else {
        open();
    }
}

bool ComparePage::isTunedExport() const {
    const PlanEditor& editor = document().editor;
    return asksToTune(editor.plan()) && !editor.hasUnexportedPlan() && editor.exportedTo() == document().comparedPath();
}

void ComparePage::open() {
    comparison_.reset();
    changes_.reset();
    outputs_->setRun({});
    layers_->setSeries({});
    pairTask_.abandon();
    tensors_->clear();
    metadata_->clear();
    figures_->setValues({});
    views_->setCurrentIndex(0);
    if (isTunedExport()) {
        tabs_->setTabVisible(tabs_->count() - 1, true);
        tabs_->setCurrentIndex(tabs_->count() - 1);
    }
    setHeading(textOf(modelName(document().comparedPath())), {});
    task().stream("Comparing", [this, catalog = document().catalog, a = document().catalog->checkpoint,
                                path = document().comparedPath()](const Task::Post& post) {
        const CheckpointPtr b = openCheckpoint(modelAt(path));
        const auto comparison = makeLarge<Comparison>(*catalog, b);
        post([this, comparison, a, b] {
            outputs_->setRun([a, b](std::string_view text) { return compareOutputs(a, b, text); });
            comparison_ = comparison;
            showSummary();
            showSelection();
        });
        post([this, changes = makeLarge<Changes>(*comparison)] {
            changes_ = changes;
            showSummary();
            plotLayers();
        });
    });
}

void ComparePage::showSummary() {
    const Matching& matching = comparison_->matching;
    figures_->setValues({"–", "–", formatWhole(matching.onlyInB.size()), formatWhole(matching.onlyInA.size()),
                         formatWhole(matching.reshaped.size()), "–",
                         formatChange(comparison_->a->storedSize(), comparison_->b->storedSize())});
    if (changes_) {
        const std::size_t changed = matching.pairs.size() - changes_->identical;
        figures_->setValue(0, formatWhole(changed));
        figures_->setValue(1, formatWhole(changes_->identical));
        const bool hasNoMeasure = changed > 0 && changes_->total.identical();
        figures_->setValue(5, hasNoMeasure ? "–" : formatError(changes_->total));
    }
    listTensors();
    std::vector<std::vector<std::string>> changes;
    changes.reserve(matching.metadata.size());
    for (const auto& [key, before, after] : matching.metadata) {
        changes.push_back({key, before.value_or("(absent)"), after.value_or("(absent)")});
    }
    tabs_->setTabText(2, textOf("Metadata ({})", changes.size()));
    metadata_->setRows(std::move(changes));
}

void ComparePage::listTensors() {
    if (!comparison_) {
        return;
    }
    const auto cells = [catalog = document().catalog, all = comparison_, known = changes_](std::size_t i, int column) {
        const Comparison::Row& row = all->rows[i];
        if (column == 0) {
            return Cell{row.nameIn(*catalog)};
        }
        return cellOf(row, known && row.pair ? &known->differences[*row.pair] : nullptr, column);
    };
    if (changes_ && !showsIdentical_->isChecked()) {
        tensors_->setItems(changes_->listed, cells);
    } else {
        tensors_->setCount(comparison_->rows.size(), cells);
    }
}

void ComparePage::plotLayers() {
    layers_->setSeries(linesByLayer(comparison_->layers, [this](std::size_t i) { return changes_->relative[i]; }),
                       [this](std::size_t i) {
                           return textOf("{}: {}", document().catalog->nameOf(i), formatPercent(changes_->relative[i]));
                       });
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
    if (isTunedExport()) {
        detail = "Tuning rescales weights and norms against each other, so judge this file by its outputs.";
    }
    const bool isOne = document().selector.current() != nullptr;
    setHeading(isOne ? scopeName() : "All differences", detail);
    views_->setCurrentIndex(isOne ? 1 : 0);
    if (isOne) {
        showPair(document().selector.selected().front());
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
