#include "core/convert/converter.h"

#include "core/convert/decide.h"
#include "core/convert/file_choices.h"
#include "core/convert/plan_edits.h"
#include "core/convert/prepare.h"
#include "core/convert/tensor_maker.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/name_index.h"
#include "core/model/typed_value.h"
#include "core/run/tune.h"
#include "core/targets/fused.h"
#include "core/targets/registry.h"

#include <algorithm>
#include <deque>
#include <map>

namespace ingot {
namespace {

using Action = Decision::Action;
using Extents = std::vector<std::optional<Extent>>;

/// All that tuning depends on, beside the prepared model.
std::string tuningKey(const Plan& plan, std::span<const Decision> decisions) {
    const FileStamp text = FileStamp::of(plan.calibrationText).value_or(FileStamp());
    std::string key = fmt::format("{}\n{} {} {}", plan.target, plan.calibrationText, text.size, text.modifiedNs);
    for (const Decision& decision : decisions) {
        key += fmt::format("\n{} {} {}", isTuned(decision) ? decision.scheme->name() : "",
                           nameOf(decision.cast.value_or(DType::Unknown)), decision.kept);
    }
    return key;
}

void applyRenames(Checkpoint& result, std::span<const Rename> renames, const Writer& writer) {
    if (renames.empty()) {
        return;
    }
    if (!writer.renames) {
        fail("tensors cannot be renamed in {}, whose runtime finds them by name", writer.name);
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

bool Conversion::isChecked() const {
    return std::ranges::count(isProvisional, true) == 0;
}

bool Conversion::isConverted(std::size_t index) const {
    return decisions[index].action == Action::Cast || decisions[index].action == Action::Quantize;
}

std::size_t Conversion::convertedCount() const {
    return static_cast<std::size_t>(std::ranges::count(decisions, Action::Cast, &Decision::action) +
                                    std::ranges::count(decisions, Action::Quantize, &Decision::action));
}

bool Conversion::isChanged(std::size_t index) const {
    const Tensor& prepared = source->tensors[index];
    return isConverted(index) || (decisions[index].action != Action::Drop && !prepared.notes().adjustment.empty() &&
                                  before(index).shape == prepared.shape);
}

const Tensor& Conversion::before(std::size_t index) const {
    const std::size_t origin = source->tensors[index].notes().parent.value_or(index);
    return isConverted(index) || origin >= original->tensors.size() ? source->tensors[index]
                                                                    : original->tensors[origin];
}

const Target& Conversion::target() const {
    return findTarget(plan.target, *original);
}

Outcome::Outcome(Conversion conversion)
    : Conversion(std::move(conversion)), after(decisions.size()), observers(decisions.size()) {
    const TensorMaker maker(*this);
    auto converted = std::make_shared<Checkpoint>(*source);
    parallelFor(decisions.size(), [&](std::size_t i) {
        observers[i] = isProvisional[i] ? std::make_shared<RangeObserver>() : nullptr;
        if (isConverted(i)) {
            converted->tensors[i] = maker.make(i, observers[i]);
        }
    });
    std::vector<bool> isDropped(decisions.size());
    for (std::size_t i = 0; i < decisions.size(); ++i) {
        isDropped[i] = decisions[i].action == Action::Drop;
    }
    removeMarked(converted->tensors, isDropped);
    target().finish({*source, plan.options}, decisions, *converted);
    applyRenames(*converted, plan.renames, target().writer());
    for (const MetadataEdit& edit : plan.metadata) {
        editMetadata(*converted, edit.key, edit.value);
    }
    for (const Tensor& tensor : converted->tensors) {
        after[tensor.id] = &tensor;
    }
    result = std::move(converted);
}

void Outcome::requireExportable() const {
    const Target& target = this->target();
    for (const Finding& finding : source->findings) {
        if (finding.blocksExport) {
            fail("{} cannot be exported: {}", source->path.string(), finding.message);
        }
    }
    for (const Tensor& tensor : result->tensors) {
        if (!tensor.notes().damage.empty()) {
            fail("{}: {} cannot be exported: {}. Get the file again, or drop the tensor", source->path.string(),
                 tensor.name, tensor.notes().damage);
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
             reasons.empty() ? "Later rules take every tensor that would be quantized" : "Kept: " + reasons);
    }
}

Output Outcome::layOut(const fs::path& destination) const {
    requireExportable();
    const Target& target = this->target();
    const Writer* named = writerNamedBy(destination);
    const Writer& writer = named ? *named : target.writer();
    if (&writer != &target.writer() && target.loadsOneFile()) {
        fail("{}: the plan is for {}, so end the name in {}", destination.string(), target.name(),
             target.writer().extension);
    }
    const bool needsOneFile = target.loadsOneFile() && destination.empty();
    Output output = writer.layOut(
        *result, {needsOneFile ? fs::path("model").replace_extension(writer.extension) : destination, plan.shardSize});
    applyFileChoices(plan, source->path, output);
    output.notices.insert(output.notices.begin(), result->notices.begin(), result->notices.end());
    if (target.loadsOneFile() && output.isFolder) {
        fail("{} loads one file, not a folder or shards; end the output's name in {}", target.title(),
             writer.extension);
    }
    const bool asksToCast = std::ranges::any_of(
        plan.rules, [](const Rule& rule) { return rule.action == Rule::Action::Convert && rule.cast; });
    if (asksToCast && convertedCount() == 0 && plan.options.empty() && source == original) {
        const std::string reasons = summarizeReasons(decisions);
        output.notices.push_back(fmt::format("Nothing is converted, so this is a plain copy. Kept: {}.",
                                             reasons.empty() ? "it has that type already" : reasons));
    }
    return output;
}

/// A prepared model, and what is known of its values.
struct Converter::Prepared {
    explicit Prepared(CheckpointPtr prepared) : model(std::move(prepared)), extents_(model->tensors.size()) {}

    [[nodiscard]] Extents extents() const {
        const std::scoped_lock lock(mutex_);
        return extents_;
    }
    void remember(std::size_t index, const Extent& extent) {
        const std::scoped_lock lock(mutex_);
        extents_[index] = extent;
    }

    /// Null unless these decisions were the last to be tuned.
    [[nodiscard]] std::shared_ptr<const Tuned> tuned(const std::string& key) const {
        const std::scoped_lock lock(mutex_);
        return key == tunedKey_ ? tuned_ : nullptr;
    }

    void tuneOnce(const Plan& plan, const Target& target, std::span<const Decision> decisions) {
        const std::string key = tuningKey(plan, decisions);
        const std::scoped_lock turn(tuning_);
        if (!tuned(key)) {
            const Request request{*model, plan.options};
            auto result = std::make_shared<const Tuned>(
                tune(model, decisions, target.quantizer(request, decisions), plan.calibrationText));
            const std::scoped_lock lock(mutex_);
            tuned_ = std::move(result);
            tunedKey_ = key;
        }
    }

    const CheckpointPtr model;

private:
    std::mutex tuning_; ///< Whoever wants the same result waits for it.
    std::string tunedKey_;
    std::shared_ptr<const Tuned> tuned_;
    mutable std::mutex mutex_;
    Extents extents_;
};

struct Converter::Cache {
    std::mutex mutex;
    std::shared_ptr<Prepared> untouched;                           ///< For every plan whose passes change nothing.
    std::deque<std::pair<Plan, std::shared_ptr<Prepared>>> recent; ///< By preparationOf().
};

Converter::Converter(CheckpointPtr source) : source_(std::move(source)), cache_(std::make_shared<Cache>()) {
    cache_->untouched = std::make_shared<Prepared>(source_);
}

std::shared_ptr<Converter::Prepared> Converter::preparedFor(const Plan& plan) const {
    constexpr std::size_t mostKept = 3;
    const Plan key = preparationOf(plan);
    auto& recent = cache_->recent;
    {
        const std::scoped_lock lock(cache_->mutex);
        if (const auto known =
                std::ranges::find(recent, key, [](const auto& entry) -> const Plan& { return entry.first; });
            known != recent.end()) {
            return known->second;
        }
    }
    const CheckpointPtr model = prepare(source_, key);
    if (model == source_) {
        return cache_->untouched;
    }
    const std::scoped_lock lock(cache_->mutex);
    recent.resize(std::min(recent.size(), mostKept - 1));
    return recent.emplace_front(key, std::make_shared<Prepared>(model)).second;
}

CheckpointPtr Converter::prepared(const Plan& plan) const {
    return preparedFor(plan)->model;
}

Conversion Converter::decideUnchecked(const Plan& plan) const {
    const auto prepared = preparedFor(plan);
    const Extents extents = prepared->extents();
    return conclude(plan, *prepared, decide(*source_, *prepared->model, plan, extents), extents);
}

Conversion Converter::conclude(const Plan& plan, const Prepared& prepared, std::vector<Decision> decisions,
                               std::span<const std::optional<Extent>> extents) const {
    const bool tunes = std::ranges::any_of(decisions, isTuned);
    const std::shared_ptr<const Tuned> tuned = tunes ? prepared.tuned(tuningKey(plan, decisions)) : nullptr;
    const CheckpointPtr model = tuned ? tuned->balanced : prepared.model;
    std::vector<bool> isProvisional(decisions.size());
    for (std::size_t i = 0; i < decisions.size(); ++i) {
        const Tensor& tensor = model->tensors[i];
        Decision& decision = decisions[i];
        if (tensor.notes().adjustment != prepared.model->tensors[i].notes().adjustment) {
            decision.kept.clear();
            decision.note = tensor.notes().adjustment;
        }
        isProvisional[i] = (!extents[i] && restsOnValues(tensor, decision)) || (isTuned(decision) && !tuned);
    }
    return {source_, model, plan, std::move(decisions), std::move(isProvisional), tuned};
}

Conversion Converter::decideChecked(const Plan& plan, std::optional<std::span<const std::size_t>> indexes) const {
    const auto prepared = preparedFor(plan);
    const Checkpoint& source = *prepared->model;
    const Target& target = findTarget(plan.target, *source_);
    const std::vector<bool> matters =
        indexes && !asksToTune(plan) ? withFused(target, source, *indexes) : std::vector(source.tensors.size(), true);
    Extents extents = prepared->extents();
    for (;;) {
        std::vector<Decision> decisions = decide(*source_, source, plan, extents);
        std::vector<const Tensor*> unread;
        Job::current().begin(0);
        for (const Tensor& tensor : source.tensors) {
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
            prepared->remember(id, *extents[id]);
        });
        if (isFinal && std::ranges::any_of(decisions, isTuned)) {
            prepared->tuneOnce(plan, target, decisions);
        }
        if (isFinal) {
            return conclude(plan, *prepared, std::move(decisions), extents);
        }
    }
}

std::optional<Outcome> Converter::recheck(Outcome& outcome) const {
    if (outcome.isChecked()) {
        return std::nullopt;
    }
    if (asksToTune(outcome.plan)) {
        return applyChecked(outcome.plan);
    }
    const auto prepared = preparedFor(outcome.plan);
    bool isChanged = false;
    outcome.isProvisional.assign(outcome.decisions.size(), false);
    for (std::size_t i = 0; i < outcome.observers.size(); ++i) {
        if (const RangeObserverPtr observer = std::exchange(outcome.observers[i], nullptr)) {
            prepared->remember(i, observer->extent());
            isChanged = isChanged || !whyRuined(observer->extent(), outcome.decisions[i]).empty();
        }
    }
    return isChanged ? std::optional(applyChecked(outcome.plan)) : std::nullopt;
}

std::vector<std::optional<Difference>> measureErrors(const Outcome& outcome) {
    std::vector<std::optional<Difference>> errors(outcome.decisions.size());
    Job::current().begin(0);
    for (std::size_t i = 0; i < errors.size(); ++i) {
        Job::current().extend(outcome.isChanged(i) ? outcome.before(i).count() : 0);
    }
    parallelFor(errors.size(), [&](std::size_t i) {
        if (outcome.isChanged(i)) {
            errors[i] = compare(outcome.before(i), *outcome.after[i]);
        }
    });
    return errors;
}

} // namespace ingot
