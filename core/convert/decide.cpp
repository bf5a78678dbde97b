#include "core/convert/decide.h"

#include "core/convert/plan_edits.h"
#include "core/convert/selection.h"
#include "core/io/error.h"
#include "core/quant/cast.h"
#include "core/targets/registry.h"

#include <algorithm>

namespace ingot {
namespace {

using Action = Decision::Action;

void requireValid(const Rule& rule) {
    if (rule.cast && std::ranges::count(castTargets(), *rule.cast) == 0) {
        fail("Ingot does not cast to {}{}", nameOf(*rule.cast),
             info(*rule.cast).isQuantized() ? "; for so few bits, quantize instead" : "");
    }
    if (rule.scheme && rule.cast && !info(*rule.cast).isFloat()) {
        fail("beside a scheme, the cast is for the floats left over, so it cannot be to {}", nameOf(*rule.cast));
    }
}

std::string whyNotThisKind(const Tensor& tensor, DType target) {
    if (!tensor.notes().pinned.empty()) {
        return tensor.notes().pinned;
    }
    if (!hasValues(tensor.valueType())) {
        return fmt::format("{} is only ever copied", tensor.typeLabel());
    }
    return info(target).isFloat() ? "not a float tensor" : "not an integer tensor";
}

void applyConversion(const Rule& rule, std::size_t number, const Tensor& tensor, Decision& decision) {
    const Notes& notes = tensor.notes();
    if (notes.foreignLayout) {
        fail("{} is {}. It is never guessed at, so leave it out of the conversion", tensor.name, notes.pinned);
    }
    const DType target = rule.scheme ? DType::F32 : *rule.cast;
    if (!canCast(tensor.valueType(), target)) {
        // The rule is not about this kind of tensor, and leaves an earlier one in force.
        if (decision.action == Action::Copy && decision.kept.empty()) {
            decision.kept = whyNotThisKind(tensor, target);
        }
        return;
    }
    // What a scheme leaves over keeps an earlier rule's cast.
    const std::optional<DType> cast = rule.cast || decision.action == Action::Drop ? rule.cast : decision.cast;
    decision = {.action = rule.scheme ? Action::Quantize : Action::Cast,
                .cast = cast,
                .scheme = rule.scheme,
                .fit = rule.fit,
                .clamp = rule.clamp,
                .isNamed = !rule.only.empty(),
                .rule = number};
    if (!notes.damage.empty() || !notes.pinned.empty()) {
        decision = {.kept = notes.damage.empty() ? notes.pinned : notes.damage};
    }
}

/// A cast to the type that a tensor has already is a copy.
void dropIdleCasts(const Checkpoint& source, std::span<Decision> decisions) {
    for (std::size_t i = 0; i < decisions.size(); ++i) {
        if (decisions[i].action == Action::Cast && !source.tensors[i].quantized &&
            decisions[i].cast == source.tensors[i].dtype) {
            decisions[i].action = Action::Copy;
        }
    }
}

/// For each prepared tensor. One that a pass added goes with its parent.
std::vector<bool> selectPrepared(const Checkpoint& original, const Checkpoint& source,
                                 std::span<const std::string> only, std::span<const std::string> except) {
    std::vector<bool> marks = select(original, only, except);
    for (const Tensor& added : std::span(source.tensors).subspan(marks.size())) {
        marks.push_back(added.notes().parent && marks[*added.notes().parent]);
    }
    return marks;
}

std::vector<Decision> followRules(const Checkpoint& original, const Checkpoint& source, const Plan& plan) {
    std::vector<Decision> decisions(source.tensors.size());
    for (const Rule& rule : plan.rules) {
        requireValid(rule);
        const std::vector<bool> selected = selectPrepared(original, source, rule.only, rule.except);
        const std::vector<bool> named =
            rule.except.empty() ? selected : selectPrepared(original, source, rule.only, {});
        for (std::size_t i = 0; i < decisions.size(); ++i) {
            const bool converts = rule.action == Rule::Action::Convert && (rule.cast || rule.scheme);
            if (!source.tensors[i].notes().leftOut.empty()) {
                continue;
            }
            if (selected[i] && converts) {
                applyConversion(rule, static_cast<std::size_t>(&rule - plan.rules.data()), source.tensors[i],
                                decisions[i]);
            } else if (selected[i] && rule.action == Rule::Action::Drop) {
                decisions[i] = {.action = Action::Drop};
            } else if (selected[i] || (named[i] && converts && decisions[i].action == Action::Copy)) {
                decisions[i] = {.isKeptByUser = true, .kept = "asked to be kept"};
            }
        }
    }
    for (const Tensor& tensor : source.tensors) {
        if (!tensor.notes().leftOut.empty()) {
            decisions[tensor.id] = {.action = Action::Drop, .note = "left out: " + tensor.notes().leftOut};
        }
    }
    dropIdleCasts(source, decisions);
    return decisions;
}

void requireSchemesSuit(const Plan& plan, const Target& target) {
    if (const Scheme* foreign = foreignSchemeIn(plan.rules, target)) {
        const bool isGgml = foreign->family->scaleRule == ScaleRule::Ggml;
        fail("{} does not load {}; {}, or use {}", target.name(), isGgml ? "GGUF's types" : foreign->name(),
             isGgml ? "end the output's name in .gguf" : "export one .safetensors file for ComfyUI",
             target.schemes().front().name());
    }
}

void requireOptionsSuit(const Plan& plan, const Target& target) {
    for (const auto& [name, value] : plan.options) {
        const TargetOption* option = findOption(name);
        if (!option) {
            fail("no runtime has the option \"{}\"", name);
        }
        if (std::ranges::count(target.options(), name, &TargetOption::name) == 0 ||
            !suitsAnyRule(*option, plan.rules)) {
            fail("--{} needs {}", name, option->needs);
        }
    }
}

/// What the target left open is settled, and what the passes did is said.
void complete(const Tensor& tensor, Decision& decision) {
    if (decision.scheme) {
        decision.scheme->isSizeFree = false;
    }
    if (const std::string& adjustment = tensor.notes().adjustment;
        !adjustment.empty() && decision.action != Action::Drop) {
        decision.note = adjustment + (decision.note.empty() ? "" : "; " + decision.note);
    }
}

std::string whyNotQuantize(const Extent& extent, const Decision& decision) {
    constexpr long double leastScalable = 1e-30L;
    if (extent.hasNan || extent.hasInfinity) {
        return fmt::format("it holds {}, which no scale can represent", extent.hasNan ? "NaN" : "Inf");
    }
    if (extent.magnitude() > 0 && extent.magnitude() < leastScalable) {
        return "its values are too small for any scale, and would all vanish to zero";
    }
    if (decision.scheme->family->scaleRule == ScaleRule::Ggml) {
        return whyNotCast(extent, DType::F16);
    }
    // The scales take the type that the rest is cast to.
    return whyNotCast(extent, decision.cast && info(*decision.cast).bits == 16 ? *decision.cast : DType::F32);
}

} // namespace

std::string whyRuined(const Extent& extent, const Decision& decision) {
    if (decision.action == Action::Quantize) {
        return whyNotQuantize(extent, decision);
    }
    return decision.action == Action::Cast && !decision.clamp ? whyNotCast(extent, *decision.cast) : "";
}

bool restsOnValues(const Tensor& tensor, const Decision& decision) {
    if (decision.action != Action::Cast) {
        return decision.action == Action::Quantize;
    }
    const DTypeInfo& from = info(tensor.quantized ? DType::F32 : tensor.dtype);
    const DTypeInfo& to = info(*decision.cast);
    const bool holdsAll = to.highest() >= from.highest() && to.lowest() <= from.lowest() &&
                          to.leastPositive() <= from.leastPositive() && (to.hasInfinity() || !from.hasInfinity());
    return !decision.clamp && !holdsAll;
}

std::vector<Decision> decide(const Checkpoint& original, const Checkpoint& source, const Plan& plan,
                             std::span<const std::optional<Extent>> extents) {
    const Target& target = findTarget(plan.target, original);
    requireOptionsSuit(plan, target);
    requireSchemesSuit(plan, target);
    std::vector<Decision> asked = followRules(original, source, plan);
    // The target may bring in more tensors or change what happens to one, so its answer is checked, and it is asked
    // again knowing what must be kept. Each round only takes conversions away.
    for (;;) {
        std::vector<Decision> decisions = asked;
        target.review({source, plan.options}, decisions);
        dropIdleCasts(source, decisions);
        bool isFinal = true;
        for (std::size_t i = 0; i < decisions.size(); ++i) {
            std::string reason = extents[i] ? whyRuined(*extents[i], decisions[i]) : "";
            if (reason.empty()) {
                continue;
            }
            const bool wasKept = asked[i].action == Action::Copy && !asked[i].kept.empty();
            decisions[i].keep(std::move(reason));
            asked[i] = decisions[i];
            isFinal = isFinal && wasKept;
        }
        if (isFinal) {
            std::ranges::for_each(source.tensors,
                                  [&](const Tensor& tensor) { complete(tensor, decisions[tensor.id]); });
            return decisions;
        }
    }
}

} // namespace ingot
