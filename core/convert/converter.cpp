#include "core/convert/converter.h"

#include "core/convert/decide.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/name_index.h"
#include "core/quant/cast.h"
#include "core/targets/fused.h"
#include "core/targets/registry.h"

#include <algorithm>
#include <map>

namespace ingot {
namespace {

using Action = Decision::Action;

void applyRenames(Checkpoint& result, std::span<const Rename> renames) {
    if (renames.empty()) {
        return;
    }
    if (!formatOf(result).abilities().renames) {
        fail("tensors cannot be renamed in {}, whose graph refers to them by name", result.format);
    }
    for (const Rename& rename : renames) {
        if (std::ranges::none_of(result.tensors,
                                 [&](const Tensor& tensor) { return tensor.name.starts_with(rename.from); })) {
            fail("no tensor's name starts with \"{}\"", rename.from);
        }
    }
    for (Tensor& tensor : result.tensors) {
        const auto rename = std::ranges::find_if(
            renames, [&](const Rename& candidate) { return tensor.name.starts_with(candidate.from); });
        if (rename == renames.end()) {
            continue;
        }
        // A layout knows its parts by how their names end.
        if (tensor.quantized && rename->from.size() > tensor.name.rfind('.') + 1) {
            fail("{} is quantized, so the last part of its name cannot change", tensor.name);
        }
        renamePrefix(tensor, rename->from, rename->to);
    }
    if (const NameIndex names(result.tensors); !names.hidden().empty()) {
        fail("the new names clash: two tensors would both be named {}", result.tensors[names.hidden().front()].name);
    }
}

} // namespace

std::string summarizeReasons(std::span<const Decision> decisions) {
    std::map<std::string_view, std::size_t> counts;
    for (const Decision& decision : decisions) {
        counts[decision.kept] += decision.kept.empty() ? 0U : 1U;
    }
    std::vector<std::pair<std::string_view, std::size_t>> reasons(counts.begin(), counts.end());
    std::ranges::stable_sort(reasons, std::greater(), [](const auto& reason) { return reason.second; });
    std::string text;
    for (const auto& [reason, count] : std::span(reasons).first(std::min<std::size_t>(reasons.size(), 6))) {
        text += count == 0 ? "" : fmt::format("{}{} ({})", text.empty() ? "" : "; ", reason, count);
    }
    return text;
}

bool Outcome::isSettled() const {
    return std::ranges::count(gauges, nullptr) == std::ssize(gauges);
}

bool Outcome::isConverted(std::size_t index) const {
    return decisions[index].action == Action::Cast || decisions[index].action == Action::Quantize;
}

std::size_t Outcome::convertedCount() const {
    return static_cast<std::size_t>(std::ranges::count(decisions, Action::Cast, &Decision::action) +
                                    std::ranges::count(decisions, Action::Quantize, &Decision::action));
}

void Outcome::requireExportable() const {
    const Target& target = findTarget(plan.target, source->format);
    for (const Finding& finding : source->findings) {
        if (finding.blocksExport) {
            fail("{} cannot be exported: {}", source->path.string(), finding.message);
        }
    }
    for (const Tensor& tensor : result->tensors) {
        if (!tensor.remarks().damage.empty()) {
            fail("{}: {} cannot be exported: {}. Get the file again, or drop the tensor", source->path.string(),
                 tensor.name, tensor.remarks().damage);
        }
        if (!plan.target.empty() && tensor.quantized && !target.loads(*tensor.quantized)) {
            fail("{}: {} is stored for {}, which {} does not load; quantize or cast it too", source->path.string(),
                 tensor.name, tensor.quantized->layout, target.name());
        }
    }
    const bool asksToQuantize = std::ranges::any_of(
        plan.rules, [](const Rule& rule) { return rule.action == Rule::Action::Convert && rule.scheme; });
    if (asksToQuantize && std::ranges::count(decisions, Action::Quantize, &Decision::action) == 0) {
        const std::string reasons = summarizeReasons(decisions);
        fail("{}: nothing can be quantized for {}. {}", source->path.string(), target.name(),
             reasons.empty() ? "No tensor is left to the rule that quantizes" : "Kept: " + reasons);
    }
}

Output Outcome::layOut(const fs::path& destination) const {
    requireExportable();
    const Target& target = findTarget(plan.target, source->format);
    const Format& format = outputFormat(*result, destination);
    const bool needsOneFile = target.loadsOneFile() && destination.empty();
    Output output =
        format.layOut(*result, {needsOneFile ? fs::path("model").replace_extension(format.extension()) : destination,
                                plan.shardSize, plan.computeInHalf});
    if (target.loadsOneFile() && output.isFolder) {
        fail("{} loads one file, not a folder or shards; end the output's name in {}", target.title(),
             format.extension());
    }
    const bool asksToCast = std::ranges::any_of(
        plan.rules, [](const Rule& rule) { return rule.action == Rule::Action::Convert && rule.cast; });
    if (asksToCast && convertedCount() == 0 && !plan.computeInHalf) {
        const std::string reasons = summarizeReasons(decisions);
        output.notices.push_back(fmt::format("Nothing is converted, so this is a plain copy. Kept: {}.",
                                             reasons.empty() ? "it has that type already" : reasons));
    }
    return output;
}

Converter::Converter(CheckpointPtr source) : source_(std::move(source)), extents_(source_->tensors.size()) {}

Converter::Extents Converter::knownExtents() const {
    const std::scoped_lock lock(mutex_);
    return extents_;
}

Outcome Converter::resolve(const Plan& plan) const {
    const Extents extents = knownExtents();
    return build(plan, decide(*source_, plan, extents), extents);
}

Outcome Converter::build(const Plan& plan, std::vector<Decision> decisions, const Extents& extents) const {
    const Checkpoint& source = *source_;
    const std::size_t count = source.tensors.size();
    Outcome outcome{
        .source = source_, .plan = plan, .decisions = std::move(decisions), .gauges = std::vector<GaugePtr>(count)};
    const Request request{source, plan.computeInHalf};
    const Target::Quantize quantize = findTarget(plan.target, source.format).quantizer(request, outcome.decisions);

    auto result = std::make_shared<Checkpoint>(source);
    parallelFor(count, [&](std::size_t i) {
        const Tensor& tensor = source.tensors[i];
        const Decision& decision = outcome.decisions[i];
        if (!extents[i] && restsOnValues(tensor, decision)) {
            outcome.gauges[i] = std::make_shared<Gauge>();
        }
        if (decision.action == Action::Cast) {
            result->tensors[i] = castTensor(tensor, *decision.cast, decision.clamp, outcome.gauges[i]);
        } else if (decision.action == Action::Quantize) {
            const Fit fit = decision.fit.value_or(decision.scheme->family->defaultFit);
            result->tensors[i] =
                quantize(tensor, decision, {.scheme = *decision.scheme, .fit = fit, .gauge = outcome.gauges[i]});
        }
    });
    std::vector<bool> isDropped(count);
    for (std::size_t i = 0; i < count; ++i) {
        isDropped[i] = outcome.decisions[i].action == Action::Drop;
    }
    removeMarked(result->tensors, isDropped);
    applyRenames(*result, plan.renames);
    for (const MetadataEdit& edit : plan.metadata) {
        setValue(result->metadata, edit.key, edit.value);
    }
    outcome.after.resize(source.tensors.size());
    for (const Tensor& tensor : result->tensors) {
        outcome.after[tensor.id] = &tensor;
    }
    outcome.result = std::move(result);
    return outcome;
}

Outcome Converter::settle(const Plan& plan, std::optional<std::span<const std::size_t>> indexes) const {
    const std::vector<bool> matters = indexes ? withFused(findTarget(plan.target, source_->format), *source_, *indexes)
                                              : std::vector(source_->tensors.size(), true);
    Extents extents = knownExtents();
    for (;;) {
        std::vector<Decision> decisions = decide(*source_, plan, extents);
        std::vector<const Tensor*> unread;
        Job::current().begin(0);
        for (const Tensor& tensor : source_->tensors) {
            if (matters[tensor.id] && !extents[tensor.id] && restsOnValues(tensor, decisions[tensor.id])) {
                unread.push_back(&tensor);
                Job::current().extend(tensor.count());
            }
        }
        std::atomic<bool> isFinal = true;
        parallelFor(unread.size(), [&](std::size_t i) {
            const std::size_t id = unread[i]->id;
            extents[id] = measureExtent(*unread[i]);
            if (!whyRuined(*extents[id], decisions[id]).empty()) {
                isFinal = false;
            }
            const std::scoped_lock lock(mutex_);
            extents_[id] = extents[id];
        });
        if (isFinal) {
            return build(plan, std::move(decisions), extents);
        }
    }
}

std::optional<Outcome> Converter::revise(Outcome& outcome) const {
    if (outcome.isSettled()) {
        return std::nullopt;
    }
    bool isChanged = false;
    {
        const std::scoped_lock lock(mutex_);
        for (std::size_t i = 0; i < outcome.gauges.size(); ++i) {
            if (const GaugePtr gauge = std::exchange(outcome.gauges[i], nullptr)) {
                extents_[i] = gauge->extent();
                isChanged = isChanged || !whyRuined(*extents_[i], outcome.decisions[i]).empty();
            }
        }
    }
    return isChanged ? std::optional(settle(outcome.plan)) : std::nullopt;
}

std::vector<std::optional<Difference>> measureErrors(const Outcome& outcome) {
    const std::vector<Tensor>& tensors = outcome.source->tensors;
    Job::current().begin(0);
    for (const Tensor& tensor : tensors) {
        Job::current().extend(outcome.isConverted(tensor.id) ? tensor.count() : 0);
    }
    std::vector<std::optional<Difference>> errors(tensors.size());
    parallelFor(tensors.size(), [&](std::size_t i) {
        if (outcome.isConverted(i)) {
            errors[i] = compare(tensors[i], *outcome.after[i]);
        }
    });
    return errors;
}

} // namespace ingot
