#pragma once

#include "ui/document/catalog.h"
#include "ui/document/task.h"

namespace ingot {
class Converter;
class ErrorMeter;
} // namespace ingot

namespace ingot::ui {

class PlanEditor;
struct Forecast;
using ForecastPtr = std::shared_ptr<const Forecast>;

/// The SQNR of each source tensor's conversion, in decibels; NaN where there is none, or none yet.
using WeightErrors = std::vector<double>;

/// What the editor's plan would give. It is worked out in the background after each change.
class PlanAnalysis : public QObject {
    Q_OBJECT

public:
    PlanAnalysis(const Catalog& catalog, const PlanEditor& editor, std::shared_ptr<const Converter> converter,
                 std::shared_ptr<ErrorMeter> meter, QObject* parent);

    /// Null while it is being worked out, and for a plan that is empty or has a problem.
    [[nodiscard]] const ForecastPtr& forecast() const { return forecast_; }
    [[nodiscard]] const QString& problem() const { return problem_; }
    /// What the plan makes of a tensor, as in Forecast::types.
    [[nodiscard]] const std::string& plannedType(std::size_t tensor) const;
    [[nodiscard]] const WeightErrors& errors() const { return errors_; }
    /// Whether the plan asks to be tuned, and task() has not ended that.
    [[nodiscard]] bool awaitsTuning() const;

    [[nodiscard]] Task& task() { return task_; }
    [[nodiscard]] bool canStart() const { return !isMeasured_ && !task_.isRunning(); }
    void start();

Q_SIGNALS:
    void forecastChanged();
    void errorsChanged();
    void measured();

private:
    void followPlan();
    void setForecast(ForecastPtr forecast);
    void setProblem(const QString& message);

    const Catalog& catalog_;
    const PlanEditor& editor_;
    std::shared_ptr<const Converter> converter_;
    std::shared_ptr<ErrorMeter> meter_;
    ForecastPtr forecast_;
    QString problem_;
    WeightErrors errors_;
    bool isMeasured_ = true;
    Task task_{this};
};

} // namespace ingot::ui
