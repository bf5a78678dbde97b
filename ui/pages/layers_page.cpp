#include "ui/pages/layers_page.h"

#include "ui/charts/layer_lines.h"
#include "ui/document/text.h"

#include <cmath>

namespace ingot::ui {
namespace {

double magnitudeOf(const Summary& summary) {
    return std::max(-summary.min, summary.max);
}

struct Statistic {
    const char* name;
    double (*of)(const Summary&);
};

constexpr std::array statistics{
    Statistic{"Largest magnitude", magnitudeOf},
    Statistic{"Largest magnitude, in deviations", [](const Summary& s) { return magnitudeOf(s) / s.std; }},
    Statistic{"Standard deviation", [](const Summary& s) { return s.std; }},
    Statistic{"Mean", [](const Summary& s) { return s.mean; }},
    Statistic{"Zeros, in percent",
              [](const Summary& s) { return 100 * static_cast<double>(s.zeros) / static_cast<double>(s.count); }},
};

} // namespace

LayersPage::LayersPage(Document& document)
    : Page(document), measure_(makeChoice("Measure")), chart_(new XyChart({}, XyChart::Style::Lines)) {
    for (const Statistic& statistic : statistics) {
        measure_->addItem(statistic.name);
    }
    measure_->addItem("Accuracy as planned (SQNR)");
    addToHeading(measure_);
    setContent(chart_);
    setHeading("By layer", "The largest kinds of tensor in the list. Click a point to select it.");
    refreshOn(document.scanner, &Scanner::scanChanged);
    connect(&document.analysis, &PlanAnalysis::errorsChanged, this, [this] {
        if (series_ && showsError()) {
            invalidate();
        }
    });
    refreshOn(document.selector, &Selector::filterChanged);
    connect(measure_, &QComboBox::currentIndexChanged, this, &LayersPage::invalidate);
    connect(&document.selector, &Selector::selectionChanged, this, &LayersPage::markSelection);
    connect(chart_, &XyChart::picked, this, [&document](std::size_t tensor) { document.selector.select({{tensor}}); });
    connect(chart_, &XyChart::activated, &document, &Document::inspect);
}

bool LayersPage::showsError() const {
    return std::cmp_equal(measure_->currentIndex(), statistics.size());
}

double LayersPage::measureOf(std::size_t tensor) const {
    if (showsError()) {
        return document().analysis.errors()[tensor];
    }
    const std::optional<Summary>& summary = document().scanner.scan()->summaries[tensor];
    const Statistic& statistic = statistics[static_cast<std::size_t>(measure_->currentIndex())];
    return summary ? statistic.of(*summary) : std::numeric_limits<double>::quiet_NaN();
}

void LayersPage::refresh() {
    if (!series_) {
        task().run(
            "Grouping", [catalog = document().catalog] { return seriesByLayer(catalog->listed()); },
            [this](std::vector<LayerSeries> series) {
                series_ = std::move(series);
                invalidate();
            });
    } else if (series_->empty()) {
        showNotice("The names of these tensors have no layer numbers. The Tensor page lists their statistics.",
                   "Show Statistics", [this] { document().reveal(PageId::Tensor); });
    } else if (!showsError() && !document().scanner.scan()) {
        showNotice("This chart appears when the scan of the values ends.",
                   document().scanner.canStart() ? "Scan Now" : "", [this] { document().resumeWork(); });
    } else {
        plot();
    }
}

void LayersPage::plot() {
    const auto shownMeasure = [this](std::size_t tensor) {
        return document().selector.isShown(tensor) ? measureOf(tensor) : std::numeric_limits<double>::quiet_NaN();
    };
    chart_->setTitle(measure_->currentText());
    chart_->setEmptyText(showsError() ? "Choose a conversion to see its error in each layer."
                                      : "No tensor with a layer number passes the filter.");
    chart_->setAxes(wholeAxis(), showsError() ? decibelAxis() : numberAxis());
    chart_->setSeries(linesByLayer(*series_, shownMeasure, showsError()), [this](std::size_t tensor) {
        const double value = measureOf(tensor);
        return textOf("{}: {}", document().catalog->nameOf(tensor),
                      showsError() ? formatDecibels(value) : formatNumber(value));
    });
    markSelection();
}

void LayersPage::markSelection() {
    chart_->setMarked(document().selector.current() ? std::optional(document().selector.selected().front())
                                                    : std::nullopt);
}

} // namespace ingot::ui
