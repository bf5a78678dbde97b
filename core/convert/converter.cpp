#include "core/convert/converter.h"

#include "core/convert/decide.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/name_index.h"
#include "core/quant/cast.h"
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
    if (result.format != "safetensors") {
        fail("tensors can be renamed only in safetensors; in {} the graph refers to them by name", result.format);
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

Outcome Converter::resolve(const Plan& plan) const {
    const Checkpoint& source = *source_;
    const Target& target = findTarget(plan.target, source.format);
    if (plan.computeInHalf &&
        (source.format != "onnx" || std::ranges::count(plan.rules, DType::F16, &Rule::cast) == 0)) {
        fail("computing in f16 needs an ONNX model and a cast to f16");
    }
    std::unique_lock lock(mutex_);
    const std::vector<std::optional<Extent>> extents = extents_;
    lock.unlock();

    const Request request{source, plan.computeInHalf};
    Outcome outcome{.source = source_, .plan = plan, .decisions = decide(request, plan, target, extents)};
    auto result = std::make_shared<Checkpoint>(source);
    std::vector<bool> isDropped(source.tensors.size());
    for (std::size_t i = 0; i < source.tensors.size(); ++i) {
        const Decision& decision = outcome.decisions[i];
        outcome.gauges.push_back(!extents[i] && restsOnValues(source.tensors[i], decision) ? std::make_shared<Gauge>()
                                                                                           : nullptr);
        if (decision.action == Action::Cast) {
            result->tensors[i] = castTensor(source.tensors[i], *decision.cast, decision.clamp, outcome.gauges[i]);
        }
        isDropped[i] = decision.action == Action::Drop;
    }
    if (std::ranges::count(outcome.decisions, Action::Quantize, &Decision::action) != 0) {
        target.quantize(request, outcome.decisions, outcome.gauges, result->tensors);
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
    std::vector<bool> matters(source_->tensors.size(), !indexes);
    for (const std::size_t index : indexes.value_or(std::span<const std::size_t>())) {
        matters[index] = true;
    }
    for (const auto& group : findTarget(plan.target, source_->format).fusedGroups(*source_)) {
        if (std::ranges::any_of(group, [&](std::size_t i) { return matters[i]; })) {
            std::ranges::for_each(group, [&](std::size_t i) { matters[i] = true; });
        }
    }
    for (;;) {
        Outcome outcome = resolve(plan);
        std::vector<const Tensor*> unread;
        Job::current().begin(0);
        for (const Tensor& tensor : source_->tensors) {
            if (outcome.gauges[tensor.id] && matters[tensor.id]) {
                unread.push_back(&tensor);
                Job::current().extend(tensor.count());
            }
        }
        if (unread.empty()) {
            return outcome;
        }
        parallelFor(unread.size(), [&](std::size_t i) {
            const Extent extent = measureExtent(*unread[i]);
            const std::scoped_lock lock(mutex_);
            extents_[unread[i]->id] = extent;
        });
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
