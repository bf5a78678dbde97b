#include "core/convert/trials.h"

#include "core/convert/selection.h"
#include "core/io/job.h"
#include "core/targets/registry.h"

#include <algorithm>

namespace ingot {

std::vector<Trial> trySchemes(const Converter& converter, const Plan& plan, std::span<const std::size_t> indexes) {
    const Checkpoint& source = *converter.source();
    std::vector<Rule> rules;
    for (const DType type : {DType::BF16, DType::F16}) {
        rules.push_back({.cast = type});
    }
    for (const Scheme& scheme : findTarget(plan.target, source.format).schemes()) {
        rules.push_back({.scheme = scheme});
    }
    const std::vector<std::string> globs = globsFor(source, indexes);
    std::vector<Trial> trials;
    for (Rule& rule : rules) {
        Job::current().setStep(static_cast<std::size_t>(&rule - rules.data()), rules.size());
        rule.only = globs;
        const Outcome outcome = converter.settle({.rules = {rule}, .target = plan.target}, indexes);
        Trial trial{.rule = rule};
        std::vector<Difference> differences(indexes.size());
        parallelFor(indexes.size(), [&](std::size_t i) {
            differences[i] = outcome.isConverted(indexes[i])
                                 ? compare(source.tensors[indexes[i]], *outcome.after[indexes[i]])
                                 : Difference();
        });
        std::uint64_t count = 0;
        for (std::size_t i = 0; i < indexes.size(); ++i) {
            trial.converted += outcome.isConverted(indexes[i]) ? 1U : 0U;
            trial.bytes += outcome.after[indexes[i]]->storedSize();
            trial.difference.merge(differences[i]);
            count += source.tensors[indexes[i]].count();
        }
        if (trial.converted > 0 && count > 0) {
            trial.bitsPerWeight = 8 * static_cast<double>(trial.bytes) / static_cast<double>(count);
            trials.push_back(std::move(trial));
        }
    }
    Job::current().setStep(0, 1);
    std::ranges::stable_sort(trials, std::greater(), &Trial::bytes);
    return trials;
}

} // namespace ingot
