#include "core/convert/budget.h"

#include "core/convert/export_size.h"
#include "core/convert/plan_edits.h"
#include "core/convert/selection.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/pacer.h"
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

/// One way to store a unit.
struct Option {
    std::uint64_t bytes = 0; ///< With its entries in the header: small weights lose by being quantized.
    double cost = 0;         ///< What is minimized.
    float noise = 0;         ///< What is shown.
    std::uint32_t rule = 0;  ///< Which of the rules tried.
};

/// A unit's options: smallest first, each costing less than the one before.
using Ladder = std::vector<Option>;

struct Upgrade {
    std::uint32_t unit = 0;
    std::uint32_t option = 0;
    double gain = 0; ///< Cost saved for each byte spent.
};

/// A unit is the tensors that must share a scheme: those that the runtime fuses, and those that a pass made of one.
std::vector<std::vector<std::size_t>> unitsOf(const Checkpoint& source, const Target& target) {
    std::vector<std::vector<std::size_t>> units = target.fusedGroups(source);
    std::vector<std::size_t> unitOf(source.tensors.size(), SIZE_MAX);
    for (std::size_t unit = 0; unit < units.size(); ++unit) {
        std::ranges::for_each(units[unit], [&](std::size_t i) { unitOf[i] = unit; });
    }
    for (std::size_t i = 0; i < unitOf.size(); ++i) {
        if (unitOf[i] == SIZE_MAX) {
            unitOf[i] = units.size();
            units.push_back({i});
        }
        const std::size_t parents = unitOf[source.tensors[i].notes().parent.value_or(i)];
        if (parents != unitOf[i]) {
            for (const std::size_t member : std::exchange(units[unitOf[i]], {})) {
                unitOf[member] = parents;
                units[parents].push_back(member);
            }
        }
    }
    std::erase(units, std::vector<std::size_t>());
    return units;
}

void dropDominated(std::vector<Option>& options) {
    std::ranges::stable_sort(options, {}, [](const Option& option) { return std::pair(option.bytes, option.cost); });
    double least = std::numeric_limits<double>::infinity();
    std::erase_if(options, [&](const Option& option) {
        return option.cost >= std::exchange(least, std::min(least, option.cost));
    });
}

/// llama.cpp's fallback for a type is a choice like any other, and so is dropping a copy that the scheme makes idle.
bool follows(const Decision& decision, const Scheme& scheme) {
    return decision.action == Action::Drop ||
           (decision.action == Action::Quantize && (decision.scheme->family == scheme.family || !decision.mix.empty()));
}

double gainOf(const Option& from, const Option& to) {
    return (from.cost - to.cost) / static_cast<double>(to.bytes - from.bytes);
}

/// The steps along each unit's convex hull, best first. Taken in this order, they give the least cost for their size.
std::vector<Upgrade> upgradesOf(std::span<const Ladder> ladders) {
    std::vector<Upgrade> upgrades;
    for (std::uint32_t unit = 0; unit < ladders.size(); ++unit) {
        const Ladder& options = ladders[unit];
        for (auto at = options.begin(); at + 1 != options.end();) {
            const auto next = std::ranges::max_element(at + 1, options.end(), {},
                                                       [&](const Option& option) { return gainOf(*at, option); });
            upgrades.push_back({unit, static_cast<std::uint32_t>(next - options.begin()), gainOf(*at, *next)});
            at = next;
        }
    }
    std::ranges::stable_sort(upgrades, std::greater(), &Upgrade::gain);
    return upgrades;
}

/// What is to be chosen among, which no measurement changes.
struct Problem {
    /// With a stride, only every so many tensors are taken, to stand for all.
    Problem(const Converter& source, Plan plan, Rule scope, std::size_t stride)
        : converter(source), base(std::move(plan)) {
        const CheckpointPtr prepared = converter.prepared(base);
        const Target& target = findTarget(base.target, *converter.source());
        scope.scheme.reset();
        if (stride == 1) {
            units = unitsOf(*prepared, target);
        }
        std::uint64_t taken = 0;
        for (std::size_t i = 0; stride > 1 && i < converter.source()->tensors.size(); i += stride) {
            units.push_back({i});
            scope.only.push_back(globEscape(converter.source()->tensors[i].name));
            taken += converter.source()->tensors[i].storedSize();
        }
        if (taken > 0) {
            magnification = static_cast<double>(converter.source()->storedSize()) / static_cast<double>(taken);
        }
        rules.push_back(scope);
        const bool hasWideFloats = std::ranges::any_of(prepared->tensors, [](const Tensor& tensor) {
            return tensor.dtype == DType::F32 && tensor.shape.size() > 1;
        });
        if (!scope.cast && hasWideFloats) {
            rules.emplace_back(scope).cast = target.writer().half;
        }
        for (const Scheme& scheme : target.budgetSchemes()) {
            rules.emplace_back(scope).scheme = scheme;
        }
    }

    [[nodiscard]] Plan before(std::vector<Rule> first) const {
        Plan plan = base;
        plan.rules.insert(plan.rules.begin(), first.begin(), first.end());
        return plan;
    }

    const Converter& converter;
    Plan base;
    std::vector<Rule> rules; ///< Those tried. The first quantizes nothing.
    std::vector<std::vector<std::size_t>> units;
    double magnification = 0; ///< With a stride: the whole model's size over that of the units.
};

/// How a curve finds the size of a plan.
enum class Sizing : std::uint8_t { Unchecked, Checked, LaidOut };

} // namespace

struct BudgetCurve::State {
    std::shared_ptr<const Problem> problem;
    Sizing sizing = Sizing::LaidOut;
    bool isEstimate = false;
    std::vector<Ladder> ladders; ///< One for each unit.
    std::vector<Upgrade> upgrades;
    std::vector<Point> points;

    /// Each unit's option, for tensors of at most this many bytes in all.
    [[nodiscard]] std::vector<std::size_t> choose(std::uint64_t room) const {
        std::vector<std::size_t> chosen(ladders.size());
        for (const Ladder& ladder : ladders) {
            room -= std::min(room, ladder.front().bytes);
        }
        const auto take = [&](std::size_t unit, std::size_t option) {
            const Ladder& options = ladders[unit];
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
        for (std::size_t unit = 0; unit < ladders.size(); ++unit) {
            for (const std::size_t i : problem->units[unit]) {
                // Rules name the source's tensors, and those that a pass added follow them.
                if (i < problem->converter.source()->tensors.size()) {
                    tensorsByRule[ladders[unit][chosen[unit]].rule].push_back(i);
                }
            }
        }
        std::vector<Rule> picked;
        if (problem->rules.front().cast) {
            picked.push_back(problem->rules.front());
        }
        tensorsByRule.erase(0);
        for (const auto& [rule, tensors] : tensorsByRule) {
            picked.push_back(problem->rules[rule]);
            picked.back().only = globsFor(*problem->converter.source(), tensors);
            picked.back().except.clear();
        }
        return problem->before(std::move(picked));
    }

    [[nodiscard]] std::uint64_t tensorBytes(std::span<const std::size_t> chosen) const {
        std::uint64_t bytes = 0;
        for (std::size_t unit = 0; unit < ladders.size(); ++unit) {
            bytes += ladders[unit][chosen[unit]].bytes;
        }
        return bytes;
    }

    [[nodiscard]] std::uint64_t sizeOf(const Plan& plan, const fs::path& destination) const {
        const Converter& converter = problem->converter;
        if (sizing == Sizing::LaidOut) {
            return converter.applyChecked(untuned(plan)).layOut(destination).modelSize();
        }
        return exportSizeOf(sizing == Sizing::Checked ? converter.decideChecked(untuned(plan))
                                                      : converter.decideUnchecked(untuned(plan)))
            .bytes;
    }

    void tracePoints(double signal) {
        std::vector<std::size_t> chosen(ladders.size());
        const bool isSketch = problem->magnification > 0;
        std::uint64_t bytes = isSketch ? tensorBytes(chosen) : sizeOf(planOf(chosen), {});
        double noise = 0;
        for (const Ladder& ladder : ladders) {
            noise += ladder.front().noise;
        }
        const auto mark = [&] {
            points.push_back(
                {isSketch ? static_cast<std::uint64_t>(static_cast<double>(bytes) * problem->magnification) : bytes,
                 Difference{.signal = signal, .noise = noise > signal * 1e-15 ? noise : 0}.sqnrDb()});
        };
        points.reserve(upgrades.size() + 1);
        mark();
        for (const Upgrade& upgrade : upgrades) {
            const Option& from = ladders[upgrade.unit][std::exchange(chosen[upgrade.unit], upgrade.option)];
            const Option& to = ladders[upgrade.unit][upgrade.option];
            bytes += to.bytes - from.bytes;
            noise += static_cast<double>(to.noise) - from.noise;
            mark();
        }
    }
};

/// What is known so far of each unit under each rule.
class BudgetCurve::Survey {
public:
    Survey(const Converter& converter, ErrorMeter& meter, Plan base, Rule scope, std::size_t stride = 1)
        : problem_(std::make_shared<Problem>(converter, std::move(base), std::move(scope), stride)), meter_(meter),
          prepared_(converter.prepared(problem_->base)), options_(problem_->rules.size()),
          isEstimate_(options_.size(), true), signals_(prepared_->tensors.size()) {
        for (const std::vector<std::size_t>& unit : problem_->units) {
            std::ranges::copy(unit, std::back_inserter(members_));
        }
    }

    /// Calls `then` after each rule.
    void estimate(std::size_t samples, const std::function<void()>& then) {
        for (std::size_t rule = 0; rule < options_.size(); ++rule) {
            estimateRule(rule, samples);
            then();
        }
    }

    void measure(const std::function<void()>& then) {
        if (problem_->rules.front().fit == Fit::Tuned) {
            sensitivities_ = measureSensitivities(prepared_, problem_->base.calibrationText);
            // Costs by the weights alone cannot stand beside those by the outputs.
            options_.assign(options_.size(), {});
        }
        for (std::size_t rule = 0; rule < options_.size(); ++rule) {
            Job::current().setStep(rule, options_.size());
            measureRule(rule);
            if (sensitivities_.empty() && rule + 1 < options_.size()) {
                then();
            }
        }
        Job::current().setStep(0, 1);
    }

    [[nodiscard]] std::shared_ptr<const State> curve(Sizing sizing) const {
        const auto state = std::make_shared<State>(problem_, sizing, std::ranges::count(isEstimate_, true) > 0);
        state->ladders.reserve(problem_->units.size());
        Ladder ladder;
        for (std::size_t unit = 0; unit < problem_->units.size(); ++unit) {
            ladder.clear();
            for (const std::vector<Option>& ofRule : options_) {
                if (!ofRule.empty() && ofRule[unit].rule != refused) {
                    ladder.push_back(ofRule[unit]);
                }
            }
            dropDominated(ladder);
            state->ladders.push_back(ladder);
        }
        state->upgrades = upgradesOf(state->ladders);
        state->tracePoints(std::reduce(signals_.begin(), signals_.end()));
        return state;
    }

private:
    /// In place of an option's rule, where the unit does not take it.
    static constexpr std::uint32_t refused = UINT32_MAX;

    [[nodiscard]] Plan planOf(std::size_t rule) const { return untuned(problem_->before({problem_->rules[rule]})); }

    void estimateRule(std::size_t rule, std::size_t samples) {
        const Conversion conversion = problem_->converter.decideUnchecked(planOf(rule));
        take(rule, conversion, meter_.estimate(conversion, members_, samples));
    }

    void measureRule(std::size_t rule) {
        const Conversion conversion = problem_->converter.decideChecked(planOf(rule));
        take(rule, conversion, meter_.gauge(conversion, members_));
    }

    void take(std::size_t rule, const Conversion& conversion, std::span<const Reading> readings) {
        isEstimate_[rule] = std::ranges::any_of(readings, &Reading::isEstimate);
        options_[rule].clear();
        options_[rule].reserve(problem_->units.size());
        for (const std::vector<std::size_t>& unit : problem_->units) {
            options_[rule].push_back(optionOf(rule, unit, conversion, readings.first(unit.size())));
            readings = readings.subspan(unit.size());
        }
    }

    Option optionOf(std::size_t rule, std::span<const std::size_t> unit, const Conversion& conversion,
                    std::span<const Reading> readings) {
        const std::optional<Scheme>& scheme = problem_->rules[rule].scheme;
        Option option{.rule = static_cast<std::uint32_t>(rule)};
        for (std::size_t at = 0; at < unit.size(); ++at) {
            const std::size_t i = unit[at];
            const Difference& error = readings[at].error;
            option.rule = !scheme || follows(conversion.decisions[i], *scheme) ? option.rule : refused;
            option.bytes += readings[at].bytes + readings[at].entries;
            if (conversion.isConverted(i) && error.signal > 0) {
                signals_[i] = error.signal;
                option.noise += static_cast<float>(error.noise);
                option.cost +=
                    error.noise / error.signal *
                    (sensitivities_.empty() ? std::sqrt(static_cast<double>(error.count)) : sensitivities_[i]);
            }
        }
        // A weight that is quantized already may be in a layout that cannot stay beside the others.
        if (const Tensor& first = prepared_->tensors[unit.front()];
            rule == 0 && !conversion.isConverted(unit.front()) && first.quantized && blocksOf(first) == nullptr) {
            option.cost = std::numeric_limits<double>::max();
            option.bytes *= 9;
        }
        return option;
    }

    std::shared_ptr<const Problem> problem_;
    ErrorMeter& meter_;
    CheckpointPtr prepared_;
    std::vector<std::size_t> members_;         ///< Of one unit after another.
    std::vector<std::vector<Option>> options_; ///< By rule and then unit; empty for a rule not yet tried.
    std::vector<bool> isEstimate_;             ///< By rule.
    std::vector<double> signals_;              ///< By tensor, as is the next, which only a tuned budget has.
    std::vector<double> sensitivities_;
};

BudgetCurve::BudgetCurve(const Converter& converter, Plan base, Rule scope) {
    ErrorMeter meter;
    Survey survey(converter, meter, std::move(base), std::move(scope));
    survey.measure([] {});
    state_ = survey.curve(Sizing::LaidOut);
}

BudgetCurve BudgetCurve::refine(const Converter& converter, ErrorMeter& meter, Plan base, Rule scope,
                                const std::function<void(BudgetCurve)>& report) {
    const bool isCrowded = converter.source()->tensors.size() > crowd;
    const std::vector<std::size_t> rounds = roundsOfSamples(converter.source()->parameters());
    if (isCrowded && scope.only.empty() && !rounds.empty()) {
        // A prime, so as not to fall in step with the layers.
        constexpr std::size_t stride = 101;
        Survey sketch(converter, meter, base, scope, stride);
        const auto show = [&] { report(BudgetCurve(sketch.curve(Sizing::Unchecked))); };
        Pacer pacer(std::chrono::milliseconds(100));
        sketch.estimate(rounds.front(), [&] { pacer.offer(show); });
        show();
    }
    Survey survey(converter, meter, std::move(base), std::move(scope));
    const auto show = [&] { report(BudgetCurve(survey.curve(Sizing::Unchecked))); };
    // Each curve of a crowded model takes seconds, and much memory, to find a plan on.
    Pacer pacer = isCrowded ? Pacer(std::chrono::minutes(1)) : Pacer();
    const auto offer = [&] { pacer.offer(show); };
    for (const std::size_t samples :
         std::span(rounds).last(isCrowded ? std::min<std::size_t>(1, rounds.size()) : rounds.size())) {
        survey.estimate(samples, offer);
        show();
    }
    survey.measure(offer);
    return BudgetCurve(survey.curve(Sizing::Checked));
}

bool BudgetCurve::hasPlans() const {
    // Until the model has been run, a tuned curve spends its bits by the weights' error.
    const bool awaitsOutputs = state_->sizing == Sizing::Unchecked && state_->problem->rules.front().fit == Fit::Tuned;
    return state_->problem->magnification == 0 && !awaitsOutputs;
}

bool BudgetCurve::isEstimate() const {
    return state_->isEstimate || !hasPlans();
}

std::span<const BudgetCurve::Point> BudgetCurve::points() const {
    return state_->points;
}

Plan BudgetCurve::planFor(std::uint64_t bytes, const fs::path& destination) const {
    // Footprints are estimates, so the room for them is found by trying, from a little too much.
    const std::uint64_t least = state_->tensorBytes(std::vector<std::size_t>(state_->ladders.size()));
    for (std::uint64_t room = least + (bytes - std::min(bytes, state_->points.front().bytes)) * 9 / 8 + 4096;;) {
        const std::vector<std::size_t> chosen = state_->choose(room);
        Plan plan = state_->planOf(chosen);
        const std::uint64_t size = state_->sizeOf(plan, destination);
        if (size <= bytes) {
            return plan;
        }
        if (std::ranges::count(chosen, 0) == std::ssize(chosen)) {
            fail("{} cannot fit in {}: the smallest possible size is {} ({} bytes)",
                 state_->problem->converter.source()->path.string(), formatBytes(bytes), formatBytes(size), size);
        }
        const std::uint64_t used = state_->tensorBytes(chosen);
        room = used - std::min(used, size - bytes);
    }
}

} // namespace ingot
