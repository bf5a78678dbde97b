#include "core/convert/trials.h"

#include "core/convert/plan_edits.h"
#include "core/convert/prepare.h"
#include "core/convert/selection.h"
#include "core/io/job.h"
#include "core/targets/registry.h"

#include <algorithm>

namespace ingot {

std::vector<Trial> trySchemes(const Converter& converter, const Plan& plan, std::span<const std::size_t> indexes) {

    std::vector<Rule> rules;
    for (const DType type : {DType::BF16, DType::F16}) {
        rules.push_back({.cast = type});
    }
    for (const Scheme& scheme : findTarget(plan.target, *converter.source()).schemes()) {
        rules.push_back({.scheme = scheme});
    }
    const std::vector<std::string> globs = globsFor(*converter.source(), indexes);
    std::vector<Trial> trials;
    for (Rule& rule : rules) {
        Job::current().setStep(static_cast<std::size_t>(&rule - rules.data()), rules.size());
        rule.only = globs;
        Plan tried = preparationOf(plan);
        tried.rules = {rule};
        dropIdleOptions(tried);
        const Outcome outcome = converter.applyChecked(tried, indexes);
        const std::vector<std::optional<Difference>> differences = measureErrors(outcome);
        Trial trial{.rule = rule};
        std::uint64_t count = 0;
        for (const std::size_t i : indexes) {
            if (outcome.isConverted(i)) {
                ++trial.converted;
                trial.difference.merge(*differences[i]);
            }
            trial.bytes += outcome.after[i] ? outcome.after[i]->storedSize() : 0;
            count += outcome.after[i] ? outcome.after[i]->count() : 0;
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
