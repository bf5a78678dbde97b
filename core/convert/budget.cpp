#include "core/convert/budget.h"

#include "core/convert/selection.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/block_matrix.h"
#include "core/run/sensitivity.h"
#include "core/targets/registry.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace ingot {
namespace {

using Action = Decision::Action;

/// About what a tensor takes in a file, with its parts' entries in the header: small weights lose by being quantized.
std::uint64_t footprintOf(const Tensor& tensor) {
    constexpr std::uint64_t entry = 64;
    std::uint64_t bytes = tensor.storedSize();
    for (const Tensor& part : tensor.parts()) {
        bytes += part.name.size() + entry;
    }
    return bytes;
}

/// One way to store a unit.
struct Option {
    std::size_t rule = 0; ///< Which of the rules tried.
    std::uint64_t bytes = 0;
    double cost = 0;  ///< What is minimized.
    double noise = 0; ///< What is shown.
};

/// Tensors that must share a scheme, and their options: smallest first, each costing less than the one before.
struct Unit {
    std::vector<std::size_t> tensors;
    std::vector<Option> options;
};

struct Upgrade {
    std::size_t unit = 0;
    std::size_t option = 0;
    double gain = 0; ///< Cost saved for each byte spent.
};

std::vector<Unit> unitsOf(const Checkpoint& source, const Target& target) {
    std::vector<Unit> units;
    std::vector<bool> isFused(source.tensors.size());
    for (const std::vector<std::size_t>& group : target.fusedGroups(source)) {
        units.push_back({group});
        std::ranges::for_each(group, [&](std::size_t i) { isFused[i] = true; });
    }
    for (std::size_t i = 0; i < isFused.size(); ++i) {
        if (!isFused[i]) {
            units.push_back({{i}});
        }
    }
    return units;
}

void dropDominated(std::vector<Option>& options) {
    std::ranges::stable_sort(options, {}, [](const Option& option) { return std::pair(option.bytes, option.cost); });
    double least = std::numeric_limits<double>::infinity();
    std::erase_if(options, [&](const Option& option) {
        return option.cost >= std::exchange(least, std::min(least, option.cost));
    });
}

/// llama.cpp's fallback for a type is a choice like any other.
bool follows(const Decision& decision, const Scheme& scheme) {
    return decision.action == Action::Quantize && (decision.scheme->family == scheme.family || !decision.mix.empty());
}

/// Tuning changes no size, so it waits for the plan that is chosen.
Plan untuned(Plan plan) {
    for (Rule& rule : plan.rules) {
        rule.fit = rule.fit == Fit::Tuned ? Fit::Search : rule.fit;
    }
    return plan;
}

double gainOf(const Option& from, const Option& to) {
    return (from.cost - to.cost) / static_cast<double>(to.bytes - from.bytes);
}

/// The steps along each unit's convex hull, best first. Taken in this order, they give the least cost for their size.
std::vector<Upgrade> upgradesOf(std::span<const Unit> units) {
    std::vector<Upgrade> upgrades;
    for (std::size_t unit = 0; unit < units.size(); ++unit) {
        const std::vector<Option>& options = units[unit].options;
        for (auto at = options.begin(); at + 1 != options.end();) {
            const auto next = std::ranges::max_element(at + 1, options.end(), {},
                                                       [&](const Option& option) { return gainOf(*at, option); });
            upgrades.push_back({unit, static_cast<std::size_t>(next - options.begin()), gainOf(*at, *next)});
            at = next;
        }
    }
    std::ranges::stable_sort(upgrades, std::greater(), &Upgrade::gain);
    return upgrades;
}

} // namespace

struct BudgetCurve::State {
    const Converter& converter;
    Plan base;
    std::vector<Rule> rules; ///< Those tried. The first quantizes nothing.
    std::vector<Unit> units;
    std::vector<Upgrade> upgrades;
    std::vector<Point> points;
    double signal = 0;
    std::vector<double> sensitivities; ///< For a tuned budget, of each tensor; else empty.

    [[nodiscard]] Plan before(std::vector<Rule> first) const {
        Plan plan = base;
        plan.rules.insert(plan.rules.begin(), first.begin(), first.end());
        return plan;
    }

    /// Adds each unit's option under one rule.
    void measure(std::size_t rule, std::vector<double>& signals) {
        const Outcome outcome = converter.applyChecked(untuned(before({rules[rule]})));
        const std::vector<std::optional<Difference>> errors = measureErrors(outcome);
        for (Unit& unit : units) {
            Option option{.rule = rule};
            bool isAsAsked = true;
            for (const std::size_t i : unit.tensors) {
                const Decision& decision = outcome.decisions[i];
                isAsAsked = isAsAsked && (!rules[rule].scheme || follows(decision, *rules[rule].scheme));
                option.bytes += outcome.after[i] ? footprintOf(*outcome.after[i]) : 0;
                if (outcome.isConverted(i) && errors[i]->signal > 0) {
                    signals[i] = errors[i]->signal;
                    option.noise += errors[i]->noise;
                    option.cost +=
                        errors[i]->noise / errors[i]->signal *
                        (sensitivities.empty() ? std::sqrt(static_cast<double>(errors[i]->count)) : sensitivities[i]);
                }
            }
            // A weight that is quantized already may be in a layout that cannot stay beside the others.
            const bool staysForeign = rule == 0 && !outcome.isConverted(unit.tensors.front()) &&
                                      outcome.source->tensors[unit.tensors.front()].quantized &&
                                      blocksOf(outcome.source->tensors[unit.tensors.front()]) == nullptr;
            option.cost = staysForeign ? std::numeric_limits<double>::max() : option.cost;
            option.bytes += staysForeign ? option.bytes * 8 : 0;
            if (isAsAsked) {
                unit.options.push_back(option);
            }
        }
    }

    /// Each unit's option, for tensors of at most this many bytes in all.
    [[nodiscard]] std::vector<std::size_t> choose(std::uint64_t room) const {
        std::vector<std::size_t> chosen(units.size());
        for (const Unit& unit : units) {
            room -= std::min(room, unit.options.front().bytes);
        }
        const auto take = [&](std::size_t unit, std::size_t option) {
            const std::vector<Option>& options = units[unit].options;
            if (option > chosen[unit] && options[option].bytes - options[chosen[unit]].bytes <= room) {
                room -= options[option].bytes - options[chosen[unit]].bytes;
                chosen[unit] = option;
            }
        };
        for (const Upgrade& upgrade : upgrades) {
            take(upgrade.unit, upgrade.option);
        }
        // What is left may still pay for an option off the hull.
        for (const Upgrade& upgrade : upgrades) {
            for (std::size_t option = upgrade.option; option-- > 0;) {
                take(upgrade.unit, option);
            }
        }
        return chosen;
    }

    [[nodiscard]] Plan planOf(std::span<const std::size_t> chosen) const {
        std::map<std::size_t, std::vector<std::size_t>> tensorsByRule;
        for (std::size_t unit = 0; unit < units.size(); ++unit) {
            std::ranges::copy(units[unit].tensors,
                              std::back_inserter(tensorsByRule[units[unit].options[chosen[unit]].rule]));
        }
        std::vector<Rule> picked;
        if (rules.front().cast) {
            picked.push_back(rules.front());
        }
        tensorsByRule.erase(0);
        for (const auto& [rule, tensors] : tensorsByRule) {
            picked.push_back(rules[rule]);
            picked.back().only = globsFor(*converter.source(), tensors);
            picked.back().except.clear();
        }
        return before(std::move(picked));
    }

    [[nodiscard]] std::uint64_t tensorBytes(std::span<const std::size_t> chosen) const {
        std::uint64_t bytes = 0;
        for (std::size_t unit = 0; unit < units.size(); ++unit) {
            bytes += units[unit].options[chosen[unit]].bytes;
        }
        return bytes;
    }

    [[nodiscard]] std::uint64_t exactSize(const Plan& plan, const fs::path& destination) const {
        return converter.applyChecked(untuned(plan)).layOut(destination).modelSize();
    }

    void tracePoints() {
        std::vector<std::size_t> chosen(units.size());
        std::uint64_t bytes = exactSize(planOf(chosen), {});
        double noise = 0;
        for (const Unit& unit : units) {
            noise += unit.options.front().noise;
        }
        const auto mark = [&] {
            points.push_back(
                {bytes, Difference{.signal = signal, .noise = noise > signal * 1e-15 ? noise : 0}.sqnrDb()});
        };
        mark();
        for (const Upgrade& upgrade : upgrades) {
            const Option& from = units[upgrade.unit].options[std::exchange(chosen[upgrade.unit], upgrade.option)];
            const Option& to = units[upgrade.unit].options[upgrade.option];
            bytes += to.bytes - from.bytes;
            noise += to.noise - from.noise;
            mark();
        }
    }
};

BudgetCurve::BudgetCurve(const Converter& converter, Plan base, Rule scope) {
    const CheckpointPtr prepared = converter.prepared(base);
    const Checkpoint& source = *prepared;
    const Target& target = findTarget(base.target, *converter.source());
    auto state = std::make_shared<State>(converter, std::move(base));
    scope.scheme.reset();
    state->rules.push_back(scope);
    const bool hasWideFloats = std::ranges::any_of(
        source.tensors, [](const Tensor& tensor) { return tensor.dtype == DType::F32 && tensor.shape.size() > 1; });
    if (!scope.cast && hasWideFloats) {
        state->rules.emplace_back(scope).cast = target.writer().half;
    }
    for (const Scheme& scheme : target.budgetSchemes()) {
        state->rules.emplace_back(scope).scheme = scheme;
    }
    state->units = unitsOf(source, target);
    if (scope.fit == Fit::Tuned) {
        state->sensitivities = measureSensitivities(prepared, state->base.calibrationText);
    }
    std::vector<double> signals(source.tensors.size());
    for (std::size_t rule = 0; rule < state->rules.size(); ++rule) {
        Job::current().setStep(rule, state->rules.size());
        state->measure(rule, signals);
    }
    Job::current().setStep(0, 1);
    for (Unit& unit : state->units) {
        dropDominated(unit.options);
    }
    state->signal = std::reduce(signals.begin(), signals.end());
    state->upgrades = upgradesOf(state->units);
    state->tracePoints();
    state_ = std::move(state);
}

std::span<const BudgetCurve::Point> BudgetCurve::points() const {
    return state_->points;
}

Plan BudgetCurve::planFor(std::uint64_t bytes, const fs::path& destination) const {
    // Footprints are estimates, so the room for them is found by trying, from a little too much.
    const std::uint64_t least = state_->tensorBytes(std::vector<std::size_t>(state_->units.size()));
    for (std::uint64_t room = least + (bytes - std::min(bytes, state_->points.front().bytes)) * 9 / 8 + 4096;;) {
        const std::vector<std::size_t> chosen = state_->choose(room);
        Plan plan = state_->planOf(chosen);
        const std::uint64_t size = state_->exactSize(plan, destination);
        if (size <= bytes) {
            return plan;
        }
        if (std::ranges::count(chosen, 0) == std::ssize(chosen)) {
            fail("{} cannot fit in {}: the smallest possible size is {} ({} bytes)",
                 state_->converter.source()->path.string(), formatBytes(bytes), formatBytes(size), size);
        }
        const std::uint64_t used = state_->tensorBytes(chosen);
        room = used - std::min(used, size - bytes);
    }
}

} // namespace ingot
