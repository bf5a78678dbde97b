#include "core/convert/plan_edits.h"

#include "core/convert/selection.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/targets/comfyui.h"
#include "core/targets/fused.h"
#include "core/targets/registry.h"

#include <algorithm>

namespace ingot {
namespace {

/// No other runtime takes an image model in GGUF, or quantized in one file.
bool callsForComfyUi(const Plan& plan, const Checkpoint& source, const Writer* named) {
    if (plan.options.contains(comfyui::partOption)) {
        return true;
    }
    const bool isGguf = named == &comfyUiGgufTarget().writer();
    const std::vector<family::ImagePart> parts = family::imagePartsOf(source);
    if (parts.empty()) {
        return false;
    }
    const bool quantizes = std::ranges::any_of(plan.rules, [](const Rule& rule) { return rule.scheme.has_value(); });
    const bool hasGgmlTypes = foreignSchemeIn(plan.rules, comfyUiTarget()) != nullptr;
    if (parts.size() > 1 || parts.front().is(family::Stage::Denoiser)) {
        return isGguf || hasGgmlTypes || (quantizes && (named != nullptr || !source.isFolder));
    }
    // A T5 that only encodes is no language model.
    return (isGguf || hasGgmlTypes) && source.folder != nullptr && parts.front().model != nullptr &&
           parts.front().model->inGguf == family::Naming::T5Gguf &&
           source.find("decoder.final_layer_norm.weight") == nullptr;
}

} // namespace

const Target& targetOf(const Plan& plan, const Checkpoint& checkpoint) {
    const auto named = std::ranges::find(allTargets(), plan.target, &Target::name);
    return named != allTargets().end() ? **named : findTarget("", checkpoint);
}

bool changesAnything(const Plan& plan) {
    return plan != Plan{.target = plan.target};
}

bool touchesTensors(const Plan& plan) {
    return !plan.rules.empty() || !plan.merges.empty();
}

Plan withoutConversions(Plan plan) {
    std::erase_if(plan.rules, [](const Rule& rule) { return rule.action == Rule::Action::Convert; });
    return plan;
}

bool asksToTune(const Plan& plan) {
    return std::ranges::any_of(plan.rules, [](const Rule& rule) { return rule.scheme && rule.fit == Fit::Tuned; });
}

Plan tuned(Plan plan) {
    for (Rule& rule : plan.rules) {
        rule.fit = rule.scheme ? Fit::Tuned : rule.fit;
    }
    return plan;
}

Plan untuned(Plan plan) {
    for (Rule& rule : plan.rules) {
        rule.fit = rule.fit == Fit::Tuned ? Fit::Search : rule.fit;
    }
    return plan;
}

bool suitsAnyRule(const TargetOption& option, std::span<const Rule> rules) {
    return option.suits == nullptr ||
           std::ranges::any_of(rules, [&](const Rule& rule) { return option.suits(rule.cast, rule.scheme); });
}

const Scheme* foreignSchemeIn(std::span<const Rule> rules, const Target& target) {
    const std::vector<Scheme> offered = target.schemes();
    const auto isGgml = [](const Scheme& scheme) { return scheme.family->scaleRule == ScaleRule::Ggml; };
    const auto isForeign = [&](const Scheme& scheme) {
        return isGgml(scheme) ? std::ranges::none_of(offered, isGgml)
                              : scheme.family->name == "mxfp8" && std::ranges::count(offered, scheme) == 0;
    };
    const auto rule =
        std::ranges::find_if(rules, [&](const Rule& each) { return each.scheme && isForeign(*each.scheme); });
    return rule == rules.end() ? nullptr : &*rule->scheme;
}

void dropIdleOptions(Plan& plan) {
    std::erase_if(plan.options, [&](const auto& entry) {
        const TargetOption* option = findOption(entry.first);
        return option == nullptr || !suitsAnyRule(*option, plan.rules);
    });
}

void changeTarget(Plan& plan, const Target& target) {
    plan.target = target.name();
    plan.options.clear();
    plan.leaveOut.clear();
    plan.takeAlong.clear();
    const std::vector<Scheme> offered = target.schemes();
    std::erase_if(plan.rules, [&](const Rule& rule) {
        return rule.scheme && std::ranges::count(offered, rule.scheme->family, &Scheme::family) == 0;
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
    const bool namesComfyUi = plan.target == comfyUiTarget().name();
    if (!plan.target.empty() && !namesComfyUi) {
        return;
    }
    const Writer* named = writerNamedBy(destination);
    const auto suits = [&](const Target* target) {
        const bool writesIt = named ? &target->writer() == named : destination.empty() || !target->loadsOneFile();
        const bool cannotShard = plan.shardSize && target == &comfyUiTarget();
        return writesIt && !cannotShard && foreignSchemeIn(plan.rules, *target) == nullptr && target->takes(source);
    };
    const std::array forComfyUi{&comfyUiTarget(), &comfyUiGgufTarget()};
    std::span<const Target* const> candidates = allTargets();
    if (namesComfyUi || callsForComfyUi(plan, source, named)) {
        candidates = forComfyUi;
    } else if (suits(&findTarget("", source))) {
        return;
    }
    if (const auto found = std::ranges::find_if(candidates, suits); found != candidates.end()) {
        plan.target = (*found)->name();
    } else if (namesComfyUi && named == &comfyUiGgufTarget().writer()) {
        if (!comfyUiGgufTarget().takes(source)) {
            fail("{}: is no denoiser or text encoder that Ingot knows ComfyUI-GGUF to load; export it as .safetensors",
                 source.path.string());
        }
        plan.target = comfyUiGgufTarget().name();
    }
}

} // namespace ingot
