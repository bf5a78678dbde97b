#include "ui/document/plan_analysis.h"

#include "core/convert/error_meter.h"
#include "core/convert/plan_edits.h"
#include "core/io/pacer.h"
#include "ui/document/forecast.h"
#include "ui/document/plan_editor.h"

namespace ingot::ui {
namespace {

constexpr double unmeasured = std::numeric_limits<double>::quiet_NaN();

/// Calls `report` a few times a second with all that is known so far, and once at the end.
void measure(ErrorMeter& meter, const Conversion& conversion, const std::function<void(const WeightErrors&)>& report) {
    WeightErrors errors(conversion.decisions.size(), unmeasured);
    std::mutex mutex;
    Pacer pacer;
    meter.measureAll(conversion, [&](std::size_t i, const Difference& error) {
        const std::scoped_lock lock(mutex);
        errors[i] = error.sqnrDb();
        pacer.offer([&] { report(errors); });
    });
    report(errors);
}

} // namespace

PlanAnalysis::PlanAnalysis(const Catalog& catalog, const PlanEditor& editor, std::shared_ptr<const Converter> converter,
                           std::shared_ptr<ErrorMeter> meter, QObject* parent)
    : QObject(parent), catalog_(catalog), editor_(editor), converter_(std::move(converter)), meter_(std::move(meter)),
      errors_(catalog.types.size(), unmeasured) {
    // Connected before any widget is, so that none sees a new plan with the old one's figures.
    connect(&editor, &PlanEditor::planChanged, this, &PlanAnalysis::followPlan);
    connect(&editor, &PlanEditor::ruleFailed, this, &PlanAnalysis::setProblem);
    connect(&task_, &Task::failed, this, &PlanAnalysis::setProblem);
}

const std::string& PlanAnalysis::plannedType(std::size_t tensor) const {
    return forecast_ ? forecast_->types[tensor] : catalog_.types[tensor];
}

bool PlanAnalysis::awaitsTuning() const {
    return asksToTune(editor_.plan()) && problem_.isEmpty() && !(forecast_ && forecast_->isExact);
}

void PlanAnalysis::followPlan() {
    problem_.clear();
    std::ranges::fill(errors_, unmeasured);
    isMeasured_ = !changesAnything(editor_.plan()) && &editor_.target().writer() == &catalog_.usualTarget->writer();
    task_.abandon();
    setForecast(nullptr);
    Q_EMIT errorsChanged();
    start();
}

void PlanAnalysis::setForecast(ForecastPtr forecast) {
    forecast_ = std::move(forecast);
    Q_EMIT forecastChanged();
}

void PlanAnalysis::setProblem(const QString& message) {
    problem_ = message;
    isMeasured_ = false;
    setForecast(nullptr);
}

/// Tells what it can from headers at once, then reads the values to check the plan and to measure it.
void PlanAnalysis::start() {
    if (!canStart()) {
        return;
    }
    problem_.clear();
    auto work = [this, converter = converter_, meter = meter_, plan = editor_.plan()](const Task::Post& post) {
        auto forecast = makeLarge<Forecast>(converter->decideUnchecked(plan));
        post([this, forecast] { setForecast(forecast); });
        if (!forecast->isExact) {
            forecast = makeLarge<Forecast>(converter->decideChecked(plan));
            post([this, forecast] { setForecast(forecast); });
        }
        measure(*meter, forecast->conversion, [&](const WeightErrors& errors) {
            post([this, errors] {
                errors_ = errors;
                Q_EMIT errorsChanged();
            });
        });
        post([this] {
            isMeasured_ = true;
            Q_EMIT measured();
        });
    };
    task_.stream(awaitsTuning() ? "Tuning" : "Measuring", std::move(work));
}

} // namespace ingot::ui
