#include "ui/document/error_meter.h"

#include "core/convert/plan_edits.h"
#include "core/convert/prepare.h"
#include "core/convert/recipe.h"
#include "core/io/job.h"

#include <QElapsedTimer>
#include <fmt/core.h>

#include <algorithm>

namespace ingot::ui {
namespace {

bool mayShareScale(const Tensor* tensor) {
    return tensor != nullptr && tensor->quantized && tensor->quantized->encoding.divisor;
}

/// For each of some converted tensors, a key that is the same in two outcomes only if its values are.
std::vector<std::string> keysOf(const Outcome& outcome, std::span<const std::size_t> indexes) {
    // A tensor-wide scale follows from all the weights that share it.
    std::vector<bool> sharers;
    std::ranges::transform(outcome.after, std::back_inserter(sharers), mayShareScale);
    const std::size_t company = std::hash<std::vector<bool>>()(sharers);
    // A tuned weight follows from all the conversions before it.
    const std::size_t preparation =
        std::hash<std::string>()(toRecipe(asksToTune(outcome.plan) ? outcome.plan : preparationOf(outcome.plan)));

    std::vector<std::string> keys;
    for (const std::size_t i : indexes) {
        const Tensor& after = *outcome.after[i];
        const Decision& decision = outcome.decisions[i];
        keys.push_back(fmt::format("{} {} {} {} {} {} {}", i, preparation, after.typeLabel(), nameOf(after.valueType()),
                                   decision.fit ? nameOf(*decision.fit) : "", decision.clamp,
                                   sharers[i] ? company : 0));
    }
    return keys;
}

} // namespace

void ErrorMeter::measure(const Outcome& outcome, const std::function<void(const WeightErrors&)>& report) {
    constexpr int reportEveryMs = 250;
    std::vector<std::size_t> changed;
    for (std::size_t i = 0; i < outcome.decisions.size(); ++i) {
        if (outcome.isChanged(i)) {
            changed.push_back(i);
        }
    }
    const std::vector<std::string> keys = keysOf(outcome, changed);
    WeightErrors errors(outcome.decisions.size(), std::numeric_limits<double>::quiet_NaN());
    std::vector<std::size_t> unknown;
    for (std::size_t at = 0; at < changed.size(); ++at) {
        const std::scoped_lock lock(mutex_);
        if (const auto known = known_.find(keys[at]); known != known_.end()) {
            errors[changed[at]] = known->second;
        } else {
            unknown.push_back(changed[at]);
        }
    }
    QElapsedTimer sinceReport;
    sinceReport.start();
    parallelFor(unknown.size(), [&](std::size_t at) {
        const std::size_t i = unknown[at];
        const Difference error = compare(outcome.before(i), *outcome.after[i]);
        const std::scoped_lock lock(mutex_);
        errors[i] = known_[keys[static_cast<std::size_t>(std::ranges::lower_bound(changed, i) - changed.begin())]] =
            error.sqnrDb();
        if (sinceReport.hasExpired(reportEveryMs)) {
            report(errors);
            sinceReport.restart();
        }
    });
    report(errors);
}

Preview ErrorMeter::preview(const Outcome& outcome, std::span<const std::size_t> indexes) {
    std::vector<std::string> keys = keysOf(outcome, indexes);
    if (const std::scoped_lock lock(mutex_); keys == lastKeys_) {
        return lastPreview_;
    }
    std::vector<TensorPair> pairs;
    for (const std::size_t i : indexes) {
        pairs.push_back({&outcome.before(i), outcome.after[i]});
    }
    Preview measured = ingot::preview(pairs);

    const std::scoped_lock lock(mutex_);
    for (std::size_t at = 0; at < keys.size(); ++at) {
        known_[keys[at]] = measured.each[at].sqnrDb();
    }
    lastKeys_ = std::move(keys);
    lastPreview_ = measured;
    return measured;
}

} // namespace ingot::ui
