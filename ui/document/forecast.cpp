#include "ui/document/forecast.h"

#include "core/io/error.h"
#include "core/io/job.h"

#include <QElapsedTimer>

namespace ingot::ui {

Forecast::Forecast(Outcome resolved)
    : outcome(std::move(resolved)), isExact(outcome.isSettled()), totals(totalsByType(*outcome.result)),
      converted(outcome.convertedCount()) {
    for (std::size_t i = 0; i < outcome.after.size(); ++i) {
        types.push_back(outcome.after[i] ? outcome.after[i]->typeLabel() : "dropped");
        dropped += outcome.after[i] ? 0 : 1;
        kept += outcome.decisions[i].kept.empty() ? 0 : 1;
    }
    try {
        size = outcome.layOut({}).modelSize();
    } catch (const Error& error) {
        refusal = error.what();
    }
}

std::string remarkOn(const Decision& decision) {
    if (decision.kept.empty()) {
        return decision.note;
    }
    return "kept: " + decision.kept + (decision.note.empty() ? "" : "; " + decision.note);
}

void ErrorMeter::measure(const Outcome& outcome, const std::function<void(const WeightErrors&)>& report) {
    constexpr int reportEveryMs = 250;
    const std::vector<Tensor>& tensors = outcome.source->tensors;
    std::uint64_t total = 0;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        total += outcome.isConverted(i) ? tensors[i].count() : 0;
    }
    Job::current().begin(total);

    WeightErrors errors(tensors.size(), std::numeric_limits<double>::quiet_NaN());
    QElapsedTimer sinceReport;
    sinceReport.start();
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        if (outcome.isConverted(i)) {
            Job::current().throwIfCancelled();
            errors[i] = sqnrOf(outcome, i);
        }
        if (sinceReport.hasExpired(reportEveryMs)) {
            report(errors);
            sinceReport.restart();
        }
    }
    report(errors);
}

double ErrorMeter::sqnrOf(const Outcome& outcome, std::size_t index) {
    const Tensor& before = outcome.source->tensors[index];
    const Tensor& after = *outcome.after[index];
    const Decision& decision = outcome.decisions[index];
    const std::string key =
        fmt::format("{} {} {} {} {} {}", index, outcome.plan.target, after.typeLabel(), nameOf(after.valueType()),
                    decision.fit ? nameOf(*decision.fit) : "", decision.clamp);
    std::unique_lock lock(mutex_);
    if (const auto found = known_.find(key); found != known_.end()) {
        Job::current().advance(before.count());
        return found->second;
    }
    lock.unlock();
    const double sqnr = compare(before, after).sqnrDb();
    lock.lock();
    return known_[key] = sqnr;
}

} // namespace ingot::ui
