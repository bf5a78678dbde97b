#include "core/convert/trials.h"

#include "core/convert/plan_edits.h"
#include "core/convert/prepare.h"
#include "core/convert/selection.h"
#include "core/io/job.h"
#include "core/io/pacer.h"
#include "core/targets/registry.h"

#include <algorithm>

namespace ingot {
namespace {

Trial trialOf(const Conversion& conversion, std::span<const std::size_t> indexes, std::span<const Reading> readings) {
    Trial trial{.rule = conversion.plan.rules.front()};
    std::uint64_t count = 0;
    for (std::size_t at = 0; at < indexes.size(); ++at) {
        const std::size_t i = indexes[at];
        if (conversion.isConverted(i)) {
            ++trial.converted;
            trial.difference.merge(readings[at].error);
            trial.isEstimate = trial.isEstimate || readings[at].isEstimate;
        }
        trial.bytes += readings[at].bytes;
        count += readings[at].bytes > 0 ? conversion.source->tensors[i].count() : 0;
    }
    trial.converted = count > 0 ? trial.converted : 0;
    trial.bitsPerWeight = 8 * static_cast<double>(trial.bytes) / static_cast<double>(std::max<std::uint64_t>(count, 1));
    return trial;
}

std::vector<Trial> inOrder(std::vector<Trial> trials) {
    std::erase_if(trials, [](const Trial& trial) { return trial.converted == 0; });
    std::ranges::stable_sort(trials, std::greater(), &Trial::bytes);
    return trials;
}

} // namespace

std::vector<Trial> trySchemes(const Converter& converter, ErrorMeter& meter, const Plan& plan,
                              std::span<const std::size_t> indexes,
                              const std::function<void(std::vector<Trial>)>& report, std::uint64_t mostMeasured) {
    const Checkpoint& source = *converter.source();
    const std::vector<std::string> globs =
        indexes.size() == source.tensors.size() ? std::vector<std::string>() : globsFor(source, indexes);
    std::vector<Trial> trials;
    for (const DType type : {DType::BF16, DType::F16}) {
        trials.push_back({{.only = globs, .cast = type}});
    }
    for (const Scheme& scheme : findTarget(plan.target, source).schemes()) {
        trials.push_back({{.only = globs, .scheme = scheme}});
    }
    std::uint64_t values = 0;
    for (const std::size_t i : indexes) {
        values += source.tensors[i].count();
    }
    Pacer pacer;
    // With no samples, it measures.
    const auto tryEach = [&](std::size_t samples) {
        for (std::size_t at = 0; at < trials.size(); ++at) {
            Job::current().setStep(samples == 0 ? at : 0, trials.size());
            Plan tried = preparationOf(plan);
            tried.rules = {trials[at].rule};
            dropIdleOptions(tried);
            const std::vector<std::size_t> scope = withOffspring(source, *converter.prepared(tried), indexes);
            const Conversion conversion =
                samples == 0 ? converter.decideChecked(tried, scope) : converter.decideUnchecked(tried);
            trials[at] =
                trialOf(conversion, scope,
                        samples == 0 ? meter.measure(conversion, scope) : meter.estimate(conversion, scope, samples));
            pacer.offer([&] { report(inOrder(trials)); });
        }
    };
    for (const std::size_t samples : roundsOfSamples(values)) {
        tryEach(samples);
        report(inOrder(trials));
    }
    if (values <= mostMeasured) {
        tryEach(0);
    }
    Job::current().setStep(0, 1);
    return inOrder(std::move(trials));
}

} // namespace ingot
