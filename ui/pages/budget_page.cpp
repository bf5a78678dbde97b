#include "ui/pages/budget_page.h"

#include "core/convert/choices.h"
#include "core/io/error.h"
#include "core/run/decoder.h"
#include "core/run/tune.h"
#include "ui/charts/type_chart.h"
#include "ui/charts/xy_chart.h"
#include "ui/document/prose.h"
#include "ui/document/text.h"
#include "ui/widgets/conversion_editor.h"
#include "ui/widgets/task_bar.h"

#include <QLineEdit>
#include <QSlider>

#include <bit>
#include <cmath>

namespace ingot::ui {
namespace {

constexpr int sliderSteps = 1000;

/// Ticks at round numbers of the unit that sizes of this order are written in.
Axis sizeAxis(std::uint64_t largest) {
    const auto unit = static_cast<double>(std::uint64_t{1} << (std::bit_width(largest / 4) / 10 * 10));
    return {.format = [](double bytes) { return formatBytes(static_cast<std::uint64_t>(std::max(0.0, bytes))); },
            .unit = unit};
}

} // namespace

BudgetPage::BudgetPage(Document& document)
    : Page(document), rest_(makeRestChoice()),
      tuned_(makeCheckBox(
          {}, "Run the model on a text, to spend the bits where they matter most and to choose the best codes.")),
      chart_(new XyChart("Weight error (SQNR, higher is better) against size", XyChart::Style::Curve)),
      slider_(new QSlider(Qt::Horizontal)), size_(new QLineEdit), result_(makeLine()),
      apply_(makeButton("&Use This Plan", this,
                        [this] {
                            applied_ = fitted_;
                            this->document().setDraft(std::nullopt);
                            this->document().editPlan("fit to size", [this](Plan& plan) { plan = *fitted_; });
                            if (tuned_->isChecked()) {
                                this->document().reveal(PageId::Preview);
                            }
                        })),
      mix_(new TypeChart("Data types")) {
    slider_->setAccessibleName("Size on the curve");
    size_->setAccessibleName("Size to fit");
    size_->setPlaceholderText("5GB, 512MiB");
    size_->setFixedWidth(fontMetrics().horizontalAdvance('0') * 13);
    result_->setObjectName("Fit");
    apply_->setDefault(true);
    apply_->setToolTip("Replace the plan's conversions with these. Its other edits stay.");
    tuned_->setAccessibleName("Tune");
    tuned_->hide();
    tuningTask_.run(
        {},
        [model = document.catalog()->checkpoint] { return whyNotRunnable(model).empty() ? secondsToTune(*model) : -1; },
        [this](double seconds) {
            tuned_->setText(textOf("Tune (about {})", formatDuration(seconds)));
            tuned_->setVisible(seconds >= 0);
        });
    connect(tuned_, &QCheckBox::toggled, this, &BudgetPage::invalidate);
    addToHeading(tuned_);
    addToHeading(makeCaption("Other floats", rest_));
    addToHeading(rest_);
    slider_->setRange(0, sliderSteps);
    slider_->setSingleStep(sliderSteps / 100);
    slider_->setPageStep(sliderSteps / 10);
    // The slider lines up with the curve beneath it, and stays put when the list of types grows.
    const QMargins overCurve(static_cast<int>(plotWithin({}).left()) + 5, 0, 13, 0);
    setContent(
        widgetOf(column({row({makeCaption("At &most", size_), size_, Grow{result_}, new TaskBar(fitTask_), apply_}),
                         row({slider_}, overCurve), Grow{chart_}, makeDivider(), mix_})));

    connect(&document, &Document::planChanged, this, [this] {
        apply_->setEnabled(fitted_ && *fitted_ != this->document().plan());
        if (applied_ != this->document().plan() && basePlan() != base_) {
            invalidate();
        }
    });
    connect(rest_, &QComboBox::currentIndexChanged, this, &BudgetPage::invalidate);
    connect(slider_, &QSlider::valueChanged, this, [this](int step) {
        const Range sizes = sizeRange();
        pick(static_cast<std::uint64_t>(std::ceil(sizes.low + sizes.span() * step / sliderSteps)));
    });
    connect(chart_, &XyChart::picked, this, [this](std::size_t point) { pick(curve_->points()[point].bytes); });
    connect(size_, &QLineEdit::editingFinished, this, &BudgetPage::readSize);
    connect(&fitTask_, &Task::failed, result_, &QLabel::setText);
}

/// The plan without its conversions, which would win over the ones being chosen here.
Plan BudgetPage::basePlan() const {
    Plan base = withoutConversions(document().plan());
    dropIdleOptions(base);
    return base;
}

void BudgetPage::refresh() {
    setHeading("Fit to size",
               textOf("For each size, the mix of schemes for {} {}.", document().target().title(),
                      tuned_->isChecked() ? "that changes the model's output least" : "with the least weight error"));
    base_ = basePlan();
    curve_.reset();
    clearFit();
    chart_->setSeries({});
    chart_->setEmptyText("Measuring each scheme on each tensor…");
    slider_->setEnabled(false);
    size_->setEnabled(false);
    task().run(
        "Measuring",
        [converter = document().converter(), base = base_,
         scope =
             Rule{.cast = chosenRest(*rest_), .fit = tuned_->isChecked() ? std::optional(Fit::Tuned) : std::nullopt}] {
            return BudgetCurve(*converter, base, scope);
        },
        [this](BudgetCurve curve) { showCurve(std::move(curve)); });
}

void BudgetPage::showCurve(BudgetCurve curve) {
    curve_ = std::move(curve);
    const auto points = curve_->points();
    if (points.size() < 2) {
        showNotice("No scheme of this runtime makes the model smaller. The Preview page gives each tensor's reason.");
        return;
    }
    XyChart::Series series;
    for (const auto& [bytes, sqnr] : points) {
        series.points.push_back({static_cast<double>(bytes), sqnr, series.points.size()});
    }
    chart_->setAxes(sizeAxis(points.back().bytes), decibelAxis());
    chart_->setSeries({series}, [points](std::size_t i) {
        return textOf("{}, {}", formatBytes(points[i].bytes), formatDecibels(points[i].sqnrDb));
    });
    slider_->setEnabled(true);
    size_->setEnabled(true);
    pick(budget_.value_or(points[points.size() / 2].bytes));
}

Range BudgetPage::sizeRange() const {
    return {static_cast<double>(curve_->points().front().bytes), static_cast<double>(curve_->points().back().bytes)};
}

std::size_t BudgetPage::pointWithin(std::uint64_t bytes) const {
    const auto points = curve_->points();
    const auto past = std::ranges::upper_bound(points.subspan(1), bytes, {}, &BudgetCurve::Point::bytes);
    return static_cast<std::size_t>(past - points.begin()) - 1;
}

void BudgetPage::pick(std::uint64_t bytes) {
    size_->setText(textOf(formatBytes(bytes)));
    fit(bytes);
}

void BudgetPage::readSize() {
    if (!size_->isModified() || !curve_) {
        return;
    }
    size_->setModified(false);
    try {
        fit(parseSize(size_->text().trimmed().toStdString()));
    } catch (const Error& error) {
        clearFit();
        result_->setText(sentence(error.what()));
    }
}

void BudgetPage::fit(std::uint64_t bytes) {
    budget_ = bytes;
    clearFit();
    const double share = (static_cast<double>(bytes) - sizeRange().low) / sizeRange().span();
    const QSignalBlocker quiet(slider_);
    slider_->setValue(qRound(std::clamp(share, 0.0, 1.0) * sliderSteps));
    chart_->setMarked(pointWithin(bytes));
    fitTask_.run(
        "Fitting",
        [converter = document().converter(), curve = *curve_, bytes] {
            return makeLarge<Forecast>(converter->applyUnchecked(curve.planFor(bytes)));
        },
        [this](const ForecastPtr& forecast) { showFit(*forecast); });
}

void BudgetPage::clearFit() {
    fitTask_.abandon();
    fitted_.reset();
    result_->clear();
    apply_->setEnabled(false);
    mix_->clearPlanned();
}

void BudgetPage::showFit(const Forecast& forecast) {
    fitted_ = forecast.outcome.plan;
    const double sqnr = curve_->points()[pointWithin(*budget_)].sqnrDb;
    result_->setText(forecast.size ? textOf("{} bytes · about {} · {} converted", formatWhole(*forecast.size),
                                            formatDecibels(sqnr), countOf(forecast.converted, "tensor"))
                                   : sentence(forecast.refusal));
    apply_->setEnabled(*fitted_ != document().plan());
    mix_->setTotals(document().catalog()->totals, forecast.totals);
}

} // namespace ingot::ui
