#include "ui/pages/tensor_page.h"

#include "core/io/job.h"
#include "ui/charts/histogram_chart.h"
#include "ui/charts/spectrum_chart.h"
#include "ui/document/text.h"
#include "ui/pages/matrix_view.h"
#include "ui/widgets/figures.h"
#include "ui/widgets/table_view.h"

#include <QSplitter>
#include <QStackedWidget>
#include <fmt/format.h>

namespace ingot::ui {
namespace {

QList<int> figureShares() {
    return {3, 3, 4, 4, 3, 3, 3};
}

QStringList quantileCaptions() {
    QStringList captions;
    for (const double level : quantileLevels) {
        captions << (level == 0.5 ? "Median" : textOf("{:g}%", level * 100));
    }
    return captions;
}

QString factsOf(const Tensor& tensor, const Checkpoint& checkpoint) {
    std::vector<std::string> facts{tensor.typeLabel(), formatShape(tensor.shape), countOf(tensor.count(), "value"),
                                   formatBytes(tensor.storedSize())};
    if (tensor.quantized) {
        facts.push_back(fmt::format("{} layout, read as {}", tensor.quantized->layout, nameOf(tensor.valueType())));
    }
    if (checkpoint.files.size() > 1 && tensor.file < checkpoint.files.size()) {
        facts.push_back(checkpoint.files[tensor.file].path.filename().string());
    }
    const Notes& notes = tensor.notes();
    if (!tensor.graphUse().scope.empty()) {
        facts.push_back("in " + tensor.graphUse().scope);
    }
    if (!tensor.graphUse().users.empty()) {
        facts.push_back(
            "used by " +
            listOf(std::vector<std::string_view>(tensor.graphUse().users.begin(), tensor.graphUse().users.end()), 3));
    }
    if (!notes.pinned.empty()) {
        facts.push_back("never converted: " + notes.pinned);
    }
    return textOf("{}", fmt::join(facts, " · "));
}

Cell summaryCell(const Summary& summary, int column) {
    if (column < 4) {
        return numberCell(
            std::array{summary.min, summary.max, summary.mean, summary.std}[static_cast<std::size_t>(column)]);
    }
    if (column == 4) {
        return {formatShare(summary.zeros, summary.count),
                static_cast<double>(summary.zeros) / static_cast<double>(summary.count)};
    }
    return {formatWhole(summary.nan + summary.inf), static_cast<double>(summary.nan + summary.inf)};
}

} // namespace

TensorPage::TensorPage(Document& document)
    : Page(document), views_(new QStackedWidget),
      figures_(new Figures({"Minimum", "Maximum", "Mean", "Std. deviation", "Zeros", "NaN", "Inf"}, figureShares())),
      quantiles_(new Figures(quantileCaptions(), figureShares(), 1)), histogram_(new HistogramChart("Values")),
      spectrum_(new SpectrumChart),
      showsSpectrum_(
          makeCheckBox("Singular values", "Show the matrix's largest singular values, and its stable rank.")),
      matrix_(new MatrixView(document.catalog->checkpoint)),
      table_(new TableView("Statistics", {{"Tensor"},
                                          {"Min", 9, true},
                                          {"Max", 9, true},
                                          {"Mean", 10, true, true},
                                          {"Std", 9, true},
                                          {"Zeros", 6, true, true},
                                          {"NaN, Inf", 8, true}})) {
    QSplitter* charts =
        makeSplitter("tensor", Qt::Vertical, widgetOf(row({Grow{histogram_}, Grow{spectrum_}}, {0, 0, 0, 6}, 16)),
                     widgetOf(column({matrix_}, {0, 8, 0, 0})), {360, 640});
    views_->addWidget(widgetOf(column({figures_, quantiles_, Grow{charts}})));
    views_->addWidget(table_);
    setContent(views_);
    spectrum_->hide();
    addToHeading(showsSpectrum_);
    offerWayBack();

    refreshOn(document.selector, &Selector::selectionChanged);
    connect(&document.scanner, &Scanner::scanChanged, this, [this, &document] {
        if (!document.selector.current()) {
            invalidate();
        }
    });
    connect(showsSpectrum_, &QCheckBox::toggled, spectrum_, &QWidget::setVisible);
    connect(table_, &TableView::chosen, &document, &Document::inspect);
    connect(matrix_, &MatrixView::levelsChanged, histogram_, &HistogramChart::setLevels);
}

void TensorPage::refresh() {
    figures_->setValues({});
    quantiles_->setValues({});
    histogram_->setSeries({});
    spectrum_->clear();
    showsSpectrum_->setHidden(document().selector.current() == nullptr);
    matrix_->clear();
    views_->setCurrentIndex(document().selector.current() ? 0 : 1);
    if (const Tensor* tensor = document().selector.current()) {
        showTensor(*tensor);
    } else {
        showTable();
    }
}

void TensorPage::showTensor(const Tensor& tensor) {
    const QString name = document().selector.selection().part ? textOf(tensor.name) : scopeName();
    const QString inFile = name == textOf(tensor.name) ? "" : textOf("{} · ", tensor.name);
    setHeading(name, inFile + factsOf(tensor, document().checkpoint()));
    if (!tensor.notes().damage.empty()) {
        showNotice("This tensor cannot be read: " + sentence(tensor.notes().damage) +
                   "\nFetch the file again, or drop the tensor (Convert ▸ Drop) to export the rest.");
        return;
    }
    if (!tensor.isReadable()) {
        showNotice("Ingot shows no values for this type. An export copies the tensor as it is.");
        return;
    }
    task().run(
        "Reading",
        [tensor] {
            Job::current().begin(tensor.count());
            return describe(tensor);
        },
        [this, &tensor](Statistics statistics) {
            showStatistics(std::move(statistics));
            matrix_->setTensors(tensor);
            spectrum_->setTensors(tensor);
        });
}

void TensorPage::showStatistics(Statistics statistics) {
    const Summary& summary = statistics.summary;
    figures_->setValues({formatNumber(summary.min, 5), formatNumber(summary.max, 5), formatNumber(summary.mean),
                         formatNumber(summary.std), formatWhole(summary.zeros), formatWhole(summary.nan),
                         formatWhole(summary.inf)});
    std::vector<std::string> quantiles;
    std::ranges::transform(statistics.quantiles, std::back_inserter(quantiles),
                           [](double value) { return formatNumber(value); });
    quantiles_->setValues(quantiles);
    histogram_->setSeries({{"Values", 0, std::move(statistics.distribution)}});
}

void TensorPage::showTable() {
    const std::shared_ptr<const Scan> scan = document().scanner.scan();
    setHeading(scopeName(), scan ? "Choose a tensor to see its histogram and heat map."
                                 : "The figures appear when the scan ends. Choose a tensor to see its own at once.");
    table_->setItems(document().catalog->tree.inOrder(document().selector.scope()),
                     [tensors = document().catalog->listed(), scan](std::size_t i, int column) {
                         if (column == 0) {
                             return Cell{tensors[i].name};
                         }
                         return scan && scan->summaries[i] ? summaryCell(*scan->summaries[i], column - 1) : Cell();
                     });
}

} // namespace ingot::ui
