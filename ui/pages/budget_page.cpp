#include "ui/pages/budget_page.h"

#include "core/convert/plan_edits.h"
#include "core/io/error.h"
#include "core/run/decoder.h"
#include "core/run/tune.h"
#include "ui/charts/type_chart.h"
#include "ui/charts/xy_chart.h"
#include "ui/document/forecast.h"
#include "ui/document/text.h"
#include "ui/widgets/conversion_editor.h"
#include "ui/widgets/task_bar.h"

#include <QLineEdit>
#include <QSlider>
#include <QTimer>

#include <bit>
#include <cmath>

namespace ingot::ui {
namespace {

constexpr int sliderSteps = 1000;
constexpr int typingPauseMs = 400;
constexpr std::size_t mostPointsDrawn = 4000;

/// Ticks at round numbers of the unit that sizes of this order are written in.
Axis sizeAxis(std::uint64_t largest) {
    const auto unit = static_cast<double>(std::uint64_t{1} << (std::bit_width(largest / 4) / 10 * 10));
    return {.format = [](double bytes) { return formatBytes(static_cast<std::uint64_t>(std::max(0.0, bytes))); },
            .unit = unit};
}

/// Someone who types the size of their memory must leave room for this.
std::string remarkOnContext(const Identity& identity) {
    if (identity.cachePerToken == 0) {
        return {};
    }
    return fmt::format(" {} tokens of context need another {}.", formatWhole(identity.usualContext()),
                       formatBytes(identity.usualContext() * identity.cachePerToken));
}

} // namespace

BudgetPage::BudgetPage(Document& document)
    : Page(document), rest_(makeRestChoice()),
      tuned_(makeCheckBox(
          {}, "Run the model on a text, to spend the bits where they matter most and to choose the best codes.")),
      chart_(new XyChart({}, XyChart::Style::Curve)), slider_(new QSlider(Qt::Horizontal)), size_(new QLineEdit),
      result_(makeParagraph()),
      apply_(makeButton("&Use This Plan", this,
                        [this] {
                            applied_ = fitted_;
                            this->document().editor.setDraft(std::nullopt);
                            this->document().editor.editPlan("fit to size", [this](Plan& plan) { plan = *fitted_; });
                            if (tuned_->isChecked()) {
                                this->document().reveal(PageId::Preview);
                            }
                        })),
      mix_(new TypeChart("The mix", widgetOf(row({makeCaption("Other floats", rest_), rest_})))) {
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
        [model = document.catalog->checkpoint] {
            return whyNotRunnable(model).empty() ? secondsToTuneMix(*model) : -1;
        },
        [this](double seconds) {
            tuned_->setText(textOf("Tune (about {})", formatDuration(seconds)));
            tuned_->setVisible(seconds >= 0);
        });
    connect(tuned_, &QCheckBox::toggled, this, &BudgetPage::invalidate);
    addToHeading(tuned_);
    slider_->setRange(0, sliderSteps);
    slider_->setSingleStep(sliderSteps / 100);
    slider_->setPageStep(sliderSteps / 10);
    // The slider lines up with the curve beneath it, and stays put when the list of types grows.
    const QMargins overCurve(static_cast<int>(plotWithin({}).left()) + 5, 0, 13, 0);
    setContent(
        widgetOf(column({row({makeCaption("At &most", size_), size_, Grow{result_}, new TaskBar(fitTask_), apply_}),
                         row({slider_}, overCurve), Grow{chart_}, makeDivider(), mix_})));

    connect(&document.editor, &PlanEditor::planChanged, this, [this] {
        apply_->setEnabled(fitted_ && *fitted_ != this->document().editor.plan());
        if (applied_ != this->document().editor.plan() && basePlan() != base_) {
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
    auto* pause = new QTimer(this);
    pause->setSingleShot(true);
    connect(size_, &QLineEdit::textEdited, pause, [pause] { pause->start(typingPauseMs); });
    connect(pause, &QTimer::timeout, this, &BudgetPage::readSize);
    connect(&fitTask_, &Task::failed, this, [this](const QString& message) {
        clearFit();
        waitingExport_ = nullptr;
        result_->setText(message);
    });
    keepResultsWhenStopped([this] { return curve_.has_value(); });
    setFocusProxy(size_);
}

/// The plan without its conversions, which would win over the ones being chosen here.
Plan BudgetPage::basePlan() const {
    Plan base = withoutConversions(document().editor.plan());
    dropIdleOptions(base);
    return base;
}

void BudgetPage::prepareExport(const std::function<void()>& proceed) {
    readSize();
    const bool isChosen = size_->isModified() || (budget_ && budget_ != suggested_);
    // The size that the page opens with must not replace conversions that the user chose.
    if (isChosen || basePlan() == document().editor.plan()) {
        if (!fitted_ && (fitTask_.isRunning() || task().isRunning())) {
            waitingExport_ = proceed;
            result_->setText("The export follows when the mix is ready.");
            return;
        }
        if (!fitted_ && curve_) {
            size_->setFocus(); // What is wrong with the size stands beside it.
            return;
        }
        apply_->click();
    }
    Page::prepareExport(proceed);
}

void BudgetPage::refresh() {
    setHeading("Fit to size", textOf("The mix that changes the {} least.{}", tuned_->isChecked() ? "output" : "weights",
                                     remarkOnContext(document().catalog->identity)));
    base_ = basePlan();
    applied_.reset();
    waitingExport_ = nullptr;
    destroyOffGuiThread([earlier = std::exchange(curve_, std::nullopt)] {});
    clearFit();
    chart_->setSeries({});
    chart_->setEmptyText("Trying each scheme…");
    slider_->setEnabled(false);
    const Rule scope{.cast = chosenRest(*rest_), .fit = tuned_->isChecked() ? std::optional(Fit::Tuned) : std::nullopt};
    task().stream("Measuring", [this, converter = document().converter, meter = document().meter, base = base_,
                                scope](const Task::Post& post) {
        const auto show = [&](const BudgetCurve& curve) { post([this, curve] { showCurve(curve); }); };
        show(BudgetCurve::refine(*converter, *meter, base, scope, show));
    });
}

void BudgetPage::showCurve(const BudgetCurve& curve) {
    const auto points = curve.points();
    if (points.size() < 2) {
        if (!curve.isEstimate()) {
            showNotice(
                "No scheme of this runtime makes the model smaller. The Preview page gives each tensor's reason.");
        }
        return;
    }
    destroyOffGuiThread([earlier = std::exchange(curve_, curve)] {});
    XyChart::Series series;
    for (std::size_t i = 0; i < points.size(); ++i) {
        if (i % stride() == 0 || i + 1 == points.size()) {
            series.points.push_back({static_cast<double>(points[i].bytes), points[i].sqnrDb, i});
        }
    }
    chart_->setTitle(curve.isEstimate() ? "Estimated accuracy (SQNR) against size" : "Accuracy (SQNR) against size");
    chart_->setAxes(sizeAxis(points.back().bytes), decibelAxis());
    chart_->setSeries({series}, [this](std::size_t i) {
        return textOf("{}, {}", formatBytes(curve_->points()[i].bytes), errorAt(i));
    });
    slider_->setEnabled(true);
    if (size_->isModified()) {
        readSize();
    } else if (budget_) {
        fit(*budget_);
    } else {
        suggested_ = points[points.size() / 2].bytes;
        pick(suggested_);
        size_->selectAll();
    }
}

std::size_t BudgetPage::stride() const {
    return divideUp(curve_->points().size(), mostPointsDrawn);
}

std::string BudgetPage::errorAt(std::size_t point) const {
    return formatError(curve_->points()[point].sqnrDb, curve_->isEstimate());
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
    // A better curve's fit takes the place of the last one without a gap, in which a click would be lost.
    if (std::exchange(budget_, bytes) != bytes) {
        clearFit();
    }
    const double share = (static_cast<double>(bytes) - sizeRange().low) / sizeRange().span();
    const QSignalBlocker quiet(slider_);
    slider_->setValue(qRound(std::clamp(share, 0.0, 1.0) * sliderSteps));
    chart_->setMarked(pointWithin(bytes) / stride() * stride());
    if (!curve_->hasPlans()) {
        mix_->setTotals({}, {});
        result_->setText(textOf("Weight error {}", errorAt(pointWithin(bytes))));
        return;
    }
    fitTask_.run(
        "Fitting",
        [converter = document().converter, curve = *curve_, bytes] {
            return makeLarge<Forecast>(converter->decideUnchecked(curve.planFor(bytes)));
        },
        [this](const ForecastPtr& forecast) { showFit(*forecast); });
}

void BudgetPage::clearFit() {
    fitTask_.abandon();
    fitted_.reset();
    result_->clear();
    apply_->setEnabled(false);
    mix_->clearBars();
}

void BudgetPage::showFit(const Forecast& forecast) {
    fitted_ = forecast.conversion.plan;
    result_->setText(forecast.size
                         ? textOf("{} · weight error {}", formatBytes(*forecast.size), errorAt(pointWithin(*budget_)))
                         : sentence(forecast.refusal));
    apply_->setEnabled(*fitted_ != document().editor.plan());
    mix_->setTotals(forecast.totals, {});
    if (const auto proceed = std::exchange(waitingExport_, nullptr); proceed && isVisible()) {
        prepareExport(proceed);
    }
}

} // namespace ingot::ui
