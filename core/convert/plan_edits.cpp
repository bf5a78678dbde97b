#include "core/convert/plan_edits.h"

#include "core/convert/selection.h"
#include "core/formats/registry.h"
#include "core/targets/fused.h"
#include "core/targets/registry.h"

#include <algorithm>

namespace ingot {

const Target& targetOf(const Plan& plan, const Checkpoint& checkpoint) {
    const auto named = std::ranges::find(allTargets(), plan.target, &Target::name);
    return named != allTargets().end() ? **named : findTarget("", checkpoint);
}

bool changesAnything(const Plan& plan) {
    return plan != Plan{.target = plan.target};
}

bool asksToTune(const Plan& plan) {
    return std::ranges::any_of(plan.rules, [](const Rule& rule) { return rule.scheme && rule.fit == Fit::Tuned; });
}

bool suitsAnyRule(const TargetOption& option, std::span<const Rule> rules) {
    return option.suits == nullptr ||
           std::ranges::any_of(rules, [&](const Rule& rule) { return option.suits(rule.cast, rule.scheme); });
}

bool knowsEveryScheme(const Target& target, std::span<const Rule> rules) {
    const auto isGgml = [](const Scheme& scheme) { return scheme.family->scaleRule == ScaleRule::Ggml; };
    return std::ranges::none_of(rules, [&](const Rule& rule) { return rule.scheme && isGgml(*rule.scheme); }) ||
           std::ranges::any_of(target.schemes(), isGgml);
}

void dropIdleOptions(Plan& plan) {
    std::erase_if(plan.options, [&](const auto& entry) {
        const TargetOption* option = findOption(entry.first);
        return option == nullptr || !suitsAnyRule(*option, plan.rules);
    });
}

void addRule(Plan& plan, const Rule& rule) {
    // The last rule wins, so those that a conversion must not undo move behind it: drops, and the keeps that were
    // made as exceptions to a conversion of everything.
    const auto yields = [&](const Rule& other) {
        return other.action == Rule::Action::Convert || (other.action == Rule::Action::Keep && !rule.only.empty());
    };
    const bool converts = rule.action == Rule::Action::Convert;
    plan.rules.insert(converts ? std::ranges::stable_partition(plan.rules, yields).begin() : plan.rules.end(), rule);
}

Plan withRule(Plan plan, Rule rule, const Checkpoint& checkpoint, std::span<const std::size_t> tensors) {
    if (tensors.size() == checkpoint.tensors.size()) {
        tensors = {};
    }
    std::vector<std::size_t> members(tensors.begin(), tensors.end());
    // Of two schemes in one fused group the one with more bits wins, so a new one must name the whole group.
    if (rule.scheme && !members.empty() &&
        std::ranges::any_of(plan.rules, [](const Rule& earlier) { return earlier.scheme.has_value(); })) {
        const std::vector<bool> marks = withFused(targetOf(plan, checkpoint), checkpoint, tensors);
        members.clear();
        for (std::size_t i = 0; i < marks.size(); ++i) {
            if (marks[i]) {
                members.push_back(i);
            }
        }
    }
    rule.only = members.empty() ? std::vector<std::string>() : globsFor(checkpoint, members);
    // A second conversion of the same tensors takes the place of the first, unless they are of different kinds:
    // a cast of the floats leaves an earlier cast of the integers at work.
    const auto castsIntegers = [](const Rule& cast) { return cast.cast && info(*cast.cast).isInteger(); };
    std::erase_if(plan.rules, [&](const Rule& earlier) {
        const bool keepsItsCast = earlier.cast && rule.scheme && !rule.cast;
        return earlier.action == rule.action && earlier.only == rule.only && earlier.except == rule.except &&
               castsIntegers(earlier) == castsIntegers(rule) && !keepsItsCast;
    });
    addRule(plan, rule);
    dropIdleOptions(plan);
    return plan;
}

void inferTarget(Plan& plan, const Checkpoint& source, const fs::path& destination) {
    if (!plan.target.empty()) {
        return;
    }
    const Writer* named = writerNamedBy(destination);
    const auto suits = [&](const Target* target) {
        const bool writesIt = named ? &target->writer() == named : destination.empty() || !target->loadsOneFile();
        return target->takes(source) && writesIt && knowsEveryScheme(*target, plan.rules);
    };
    if (const auto found = std::ranges::find_if(allTargets(), suits);
        found != allTargets().end() && !suits(&findTarget("", source))) {
        plan.target = (*found)->name();
    }
}

} // namespace ingot
