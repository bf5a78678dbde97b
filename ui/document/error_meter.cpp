#include "ui/document/error_meter.h"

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

    std::vector<std::string> keys;
    for (const std::size_t i : indexes) {
        const Tensor& after = *outcome.after[i];
        const Decision& decision = outcome.decisions[i];
        keys.push_back(fmt::format("{} {} {} {} {} {} {} {}", i, outcome.plan.target, outcome.plan.computeInHalf,
                                   after.typeLabel(), nameOf(after.valueType()),
                                   decision.fit ? nameOf(*decision.fit) : "", decision.clamp,
                                   sharers[i] ? company : 0));
    }
    return keys;
}

} // namespace

void ErrorMeter::measure(const Outcome& outcome, const std::function<void(const WeightErrors&)>& report) {
    constexpr int reportEveryMs = 250;
    const std::vector<Tensor>& tensors = outcome.source->tensors;
    std::vector<std::size_t> converted;
    Job::current().begin(0);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        if (outcome.isConverted(i)) {
            converted.push_back(i);
            Job::current().extend(tensors[i].count());
        }
    }
    const std::vector<std::string> keys = keysOf(outcome, converted);
    WeightErrors errors(tensors.size(), std::numeric_limits<double>::quiet_NaN());
    QElapsedTimer sinceReport;
    sinceReport.start();
    parallelFor(converted.size(), [&](std::size_t at) {
        const std::size_t i = converted[at];
        std::unique_lock lock(mutex_);
        if (known_.contains(keys[at])) {
            Job::current().advance(tensors[i].count());
        } else {
            lock.unlock();
            const double sqnr = compare(tensors[i], *outcome.after[i]).sqnrDb();
            lock.lock();
            known_[keys[at]] = sqnr;
        }
        errors[i] = known_[keys[at]];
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
        pairs.push_back({&outcome.source->tensors[i], outcome.after[i]});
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
