#include "ui/pages/schemes_page.h"

#include "core/convert/prepare.h"
#include "ui/charts/xy_chart.h"
#include "ui/document/text.h"
#include "ui/widgets/table_view.h"

#include <QScrollBar>
#include <QSplitter>

#include <cmath>

namespace ingot::ui {
namespace {

/// Such a conversion would flatten the plot, so it is drawn just above the others, with its figure.
constexpr double nearlyExactDb = 90;
/// In values. Every scheme on so many takes a few seconds.
constexpr std::uint64_t mostMeasuredUnasked = 200'000'000;

std::string errorOf(const Trial& trial) {
    return formatError(trial.difference.sqnrDb(), trial.isEstimate);
}

Cell cellOf(const Trial& trial, int column) {
    switch (column) {
    case 0:
        return {trial.rule.effect()};
    case 1:
        return {fmt::format("{:.2f}", trial.bitsPerWeight), trial.bitsPerWeight};
    case 2:
        return {formatBytes(trial.bytes), static_cast<double>(trial.bytes)};
    case 3:
        return {errorOf(trial), trial.difference.sqnrDb()};
    case 4:
        return trial.isEstimate ? Cell() : numberCell(trial.difference.maxAbsError);
    default:
        return {formatWhole(trial.converted), static_cast<double>(trial.converted)};
    }
}

/// Points that lie far from the schemes' are drawn at the edge, and their labels say where they belong.
std::vector<XyChart::Series> seriesOf(std::span<const Trial> trials) {
    double mostBits = 0;
    double leastBits = std::numeric_limits<double>::infinity();
    double ceiling = 0;
    for (const Trial& trial : trials) {
        mostBits = std::max(mostBits, trial.rule.scheme ? trial.bitsPerWeight : 0);
        leastBits = std::min(leastBits, trial.bitsPerWeight);
        ceiling = std::max(ceiling, trial.difference.sqnrDb() < nearlyExactDb ? trial.difference.sqnrDb() : 0);
    }
    const double edge = mostBits > leastBits ? mostBits + (mostBits - leastBits) / 8 : HUGE_VAL;
    ceiling = ceiling > 0 ? ceiling + 5 : nearlyExactDb;
    std::vector<XyChart::Series> series{{"Quantized"}, {"Cast"}};
    for (std::size_t i = 0; i < trials.size(); ++i) {
        const Trial& trial = trials[i];
        const double sqnr = trial.difference.sqnrDb();
        const std::string right = trial.bitsPerWeight > edge ? fmt::format(" → {:.3g} bits", trial.bitsPerWeight) : "";
        const std::string above = sqnr < nearlyExactDb ? "" : " ↑ " + formatDecibels(sqnr);
        series[trial.rule.scheme ? 0 : 1].points.push_back({std::min(trial.bitsPerWeight, edge),
                                                            sqnr < nearlyExactDb ? sqnr : ceiling, i,
                                                            textOf("{}{}{}", trial.rule.effect(), above, right)});
    }
    return series;
}

} // namespace

SchemesPage::SchemesPage(Document& document)
    : Page(document), plot_(new XyChart("Accuracy (SQNR) against bits per weight", XyChart::Style::Scatter)),
      table_(new TableView("Schemes", {{"Conversion"},
                                       {"Bits a weight", 12, true},
                                       {"Size", 9, true},
                                       {"Weight error (SQNR)", 19, true},
                                       {"Max error", 11, true, true},
                                       {"Converted", 10, true, true}})),
      measure_(makeButton("Measure Exactly", this, [this] { tryAll(UINT64_MAX); })) {
    measure_->setToolTip("Convert every weight in every way. That takes a while, and seldom changes the order.");
    measure_->hide();
    addToHeading(measure_);
    plot_->setAxes(numberAxis(), decibelAxis());
    setContent(makeSplitter("schemes", Qt::Vertical, widgetOf(column({plot_}, {0, 0, 0, 6})), table_, {560, 440}));
    offerWayBack();
    keepResultsWhenStopped([this] { return !trials_.empty(); });
    refreshOn(document.selector, &Selector::selectionChanged);
    connect(&task(), &Task::runningChanged, this, &SchemesPage::offerMeasuring);
    connect(&document.editor, &PlanEditor::planChanged, this, [this, &document] {
        if (triedFor_ != preparationOf(document.editor.plan())) {
            invalidate();
        }
    });
    connect(&document.editor, &PlanEditor::draftChanged, this, &SchemesPage::markDraft);
    connect(table_, &TableView::chosen, this, &SchemesPage::choose);
    connect(plot_, &XyChart::picked, this, &SchemesPage::choose);
    connect(plot_, &XyChart::activated, this, [&document] { document.reveal(PageId::Preview); });
}

void SchemesPage::refresh() {
    triedFor_ = preparationOf(document().editor.plan());
    showTrials({});
    tryAll(mostMeasuredUnasked);
}

void SchemesPage::offerMeasuring() {
    measure_->setVisible(!task().isRunning() && std::ranges::any_of(trials_, &Trial::isEstimate));
}

void SchemesPage::tryAll(std::uint64_t mostMeasured) {
    task().stream("Measuring", [this, mostMeasured, converter = document().converter, meter = document().meter,
                                plan = document().editor.plan(),
                                scope = document().selector.scope()](const Task::Post& post) {
        const auto show = [&](const std::vector<Trial>& trials) { post([this, trials] { showTrials(trials); }); };
        const std::vector<Trial> trials = trySchemes(*converter, *meter, plan, scope, show, mostMeasured);
        show(trials);
        if (trials.empty()) {
            post([this] { showNotice("No conversion applies here. Select weights that hold floats."); });
        }
    });
}

void SchemesPage::showTrials(std::vector<Trial> trials) {
    trials_ = std::move(trials);
    setHeading(scopeName(),
               std::ranges::any_of(trials_, &Trial::isEstimate)
                   ? "Click a conversion to try it. An error marked ≈ is estimated from samples."
                   : textOf("Every conversion for {}. Click one to try it.", document().editor.target().title()));
    const int scrolled = table_->verticalScrollBar()->value();
    table_->setCount(trials_.size(),
                     [trials = trials_](std::size_t i, int column) { return cellOf(trials[i], column); });
    plot_->setSeries(seriesOf(trials_), [this](std::size_t i) {
        const Trial& trial = trials_[i];
        return textOf("{}: {}, {}", trial.rule.effect(), formatBytes(trial.bytes), errorOf(trial));
    });
    markDraft();
    table_->verticalScrollBar()->setValue(scrolled);
}

void SchemesPage::choose(std::size_t trial) {
    Rule draft = trials_[trial].rule;
    draft.only.clear();
    document().editor.setDraft(draft);
}

void SchemesPage::markDraft() {
    const std::optional<Rule>& draft = document().editor.draft();
    const auto found = std::ranges::find_if(trials_, [&](const Trial& trial) {
        return draft && trial.rule.scheme == draft->scheme && (draft->scheme || trial.rule.cast == draft->cast);
    });
    const auto chosen = found == trials_.end() ? std::nullopt : std::optional<std::size_t>(found - trials_.begin());
    table_->highlight(chosen);
    plot_->setMarked(chosen);
}

} // namespace ingot::ui
