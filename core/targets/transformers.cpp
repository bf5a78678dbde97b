#include "core/targets/transformers.h"

#include "core/formats/safetensors/layouts/comfyui.h"
#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/formats/safetensors/safetensors_format.h"
#include "core/io/job.h"
#include "core/io/json.h"
#include "core/passes/from_gguf.h"
#include "core/targets/precision.h"
#include "core/targets/transformers_rules.h"

#include <fmt/core.h>

#include <map>
#include <numeric>

namespace ingot {
namespace {

using Action = Decision::Action;

/// Makes the schemes that were asked for in one component agree with each other.
class SchemeChoice {
public:
    SchemeChoice(const Checkpoint& source, const TransformersRules& rules, std::span<Decision> decisions)
        : source_(source), rules_(rules), decisions_(decisions) {}

    /// `layers` are the component's weights that some scheme could take.
    void settle(std::span<const std::size_t> layers) const {
        chooseGroupSize(layers);
        if (mayMix(layers)) {
            giveExpertsRowScales(layers);
        } else {
            makeOneScheme(layers);
        }
    }

private:
    [[nodiscard]] bool isQuantized(std::size_t i) const { return decisions_[i].action == Action::Quantize; }

    /// One size for all, since a mix of schemes loads in fewer places. vLLM's kernels take no group under 32.
    void chooseGroupSize(std::span<const std::size_t> layers) const {
        constexpr std::uint64_t smallest = 32;
        const auto isFree = [&](std::size_t i) { return isQuantized(i) && decisions_[i].scheme->isSizeFree; };
        const auto isExpert = [&](std::size_t i) { return rules_.isExpert(source_.tensors[i]); };
        const bool takesExperts = std::ranges::any_of(layers, [&](std::size_t i) { return isFree(i) && isExpert(i); });
        std::uint64_t common = 0;
        for (const std::size_t i : layers) {
            const std::uint64_t columns = source_.tensors[i].shape[1];
            if (columns % smallest == 0 && (isFree(i) || (takesExperts && isExpert(i)))) {
                common = std::gcd(common, columns);
            }
        }
        for (const std::size_t i : layers) {
            if (isFree(i)) {
                Scheme& scheme = *decisions_[i].scheme;
                scheme.size = static_cast<std::uint32_t>(std::gcd(common, scheme.size));
                scheme.isSizeFree = false;
            }
        }
    }

    [[nodiscard]] bool mayMix(std::span<const std::size_t> layers) const {
        // In a mix, 4-bit floats are unpacked as bf16 whatever the model's type.
        return std::ranges::all_of(layers, [&](std::size_t i) {
            const Tensor& tensor = source_.tensors[i];
            const DType codes = isQuantized(i) ? decisions_[i].scheme->element() : tensor.dtype;
            return rules_.mixesSchemes(tensor) &&
                   (codes != DType::F4E2M1 || linear::floatTypeFor(tensor, decisions_[i]) == DType::BF16);
        });
    }

    void giveExpertsRowScales(std::span<const std::size_t> layers) const {
        static const Scheme byRow = Scheme::parse("fp8");
        for (const std::size_t i : layers) {
            Decision& decision = decisions_[i];
            if (isQuantized(i) && decision.scheme->family == byRow.family && decision.scheme != byRow &&
                rules_.isExpert(source_.tensors[i])) {
                decision.note =
                    fmt::format("a scale for each row, since experts do not load as {}", decision.scheme->name());
                decision.scheme = byRow;
            }
        }
    }

    void makeOneScheme(std::span<const std::size_t> layers) const {
        const SchemeGroup all{"transformers loads this model with only one scheme", {layers.begin(), layers.end()}};
        const Decision lead = decisions_[all.leader(decisions_)];
        if (lead.action != Action::Quantize) {
            return;
        }
        for (const std::size_t i : layers) {
            Decision& decision = decisions_[i];
            const Quantized* stored = source_.tensors[i].quantized.get();
            if (isQuantized(i) && decision.scheme != lead.scheme) {
                decision.scheme = lead.scheme;
                decision.note = fmt::format("{} like the others, since {}", lead.scheme->name(), all.why);
            } else if (decision.action == Action::Copy && stored != nullptr && stored->scheme != lead.scheme->name()) {
                decision = {.action = Action::Cast,
                            .cast = stored->floatType,
                            .note = fmt::format("stored plain, since {}", all.why)};
            }
        }
    }

    const Checkpoint& source_;
    const TransformersRules& rules_;
    std::span<Decision> decisions_;
};

/// For each component that has any, the weights that some scheme could take.
std::vector<std::vector<std::size_t>> layersByComponent(const Checkpoint& source, const TransformersRules& rules) {
    std::vector<std::uint8_t> isLayer(source.tensors.size());
    parallelFor(isLayer.size(),
                [&](std::size_t i) { isLayer[i] = rules.whyNeverQuantized(source.tensors[i]).empty() ? 1 : 0; });
    std::vector<std::vector<std::size_t>> layers(source.folder->components.size());
    for (const Tensor& tensor : source.tensors) {
        if (isLayer[tensor.id] != 0) {
            layers[static_cast<std::size_t>(&source.componentOf(tensor) - source.folder->components.data())].push_back(
                tensor.id);
        }
    }
    std::erase_if(layers, [](const auto& list) { return list.empty(); });
    return layers;
}

void reviewSchemes(const Checkpoint& source, const TransformersRules& rules, std::span<Decision> decisions) {
    for (const std::vector<std::size_t>& layers : layersByComponent(source, rules)) {
        SchemeChoice(source, rules, decisions).settle(layers);
    }
    const auto whyKept = [&](const Tensor& tensor, const Scheme& scheme) { return rules.whyKept(tensor, scheme); };
    parallelFor(decisions.size(), [&](std::size_t i) {
        if (decisions[i].action != Action::Quantize) {
            return;
        }
        if (std::string reason = whyKept(source.tensors[i], *decisions[i].scheme); !reason.empty()) {
            decisions[i].keep(std::move(reason));
        }
    });
    for (const SchemeGroup& group : rules.schemeGroups()) {
        group.quantizeTogether(source, whyKept, decisions);
        group.dequantizeTogether(source, decisions);
    }
    linear::settleQuantizedInput(source, decisions, safetensors::compressedTensorsLayout);
}

void reviewFp8Casts(const Checkpoint& source, const TransformersRules& rules, std::span<Decision> decisions) {
    parallelFor(decisions.size(), [&](std::size_t i) {
        if (!linear::isCastToFp8(decisions[i]) || source.tensors[i].quantized) {
            return;
        }
        if (std::string reason = rules.whyNotCastToFp8(source.tensors[i]); !reason.empty()) {
            decisions[i].keep(std::move(reason));
        }
    });
}

class TransformersTarget final : public Target {
public:
    [[nodiscard]] std::string_view name() const override { return "transformers"; }
    [[nodiscard]] std::string_view title() const override { return "transformers and vLLM"; }
    [[nodiscard]] const Writer& writer() const override { return safetensorsWriter(); }

    [[nodiscard]] bool takes(const Checkpoint& source) const override {
        return source.folder != nullptr || source.format == "gguf";
    }

    [[nodiscard]] CheckpointPtr adapt(CheckpointPtr source, const Options& /*options*/) const override {
        return source->folder ? source : fromGguf(*source);
    }

    [[nodiscard]] std::vector<Scheme> schemes() const override {
        return parseSchemes({"int8", "fp8", "fp8:block128", "fp8:tensor", "int4:g32:asym", "int4:g32", "nvfp4",
                             "int4:g64:asym", "int4:g64", "mxfp4", "int4:g128:asym", "int4:g128"});
    }

    /// At each size an integer scheme has the least error, and vLLM's Marlin kernels take all of these.
    [[nodiscard]] std::vector<Scheme> budgetSchemes() const override {
        return parseSchemes({"int8", "int4:g32:asym", "int4:g64:asym", "int4:g128:asym", "int4:g128"});
    }

    [[nodiscard]] bool loads(const Quantized& weight) const override {
        return !weight.layout.starts_with(safetensors::comfyUiLayout);
    }

    void review(const Request& request, std::span<Decision> decisions) const override {
        const Checkpoint& source = request.source;
        keepPreciseTensors(source, decisions);
        const bool changesQuantization = std::ranges::any_of(source.tensors, [&](const Tensor& tensor) {
            return decisions[tensor.id].action == Action::Quantize || isDequantized(tensor, decisions[tensor.id]);
        });
        if (changesQuantization || std::ranges::any_of(decisions, linear::isCastToFp8)) {
            const TransformersRules rules(source);
            if (changesQuantization) {
                reviewSchemes(source, rules, decisions);
            }
            reviewFp8Casts(source, rules, decisions);
        }
    }

    [[nodiscard]] std::vector<std::vector<std::size_t>> fusedGroups(const Checkpoint& source) const override {
        if (!source.folder) {
            return {};
        }
        const TransformersRules rules(source);
        const auto mixes = [&](const std::vector<std::size_t>& group) {
            return rules.mixesSchemes(source.tensors[group.front()]);
        };
        std::vector<std::vector<std::size_t>> groups = layersByComponent(source, rules);
        std::erase_if(groups, mixes);
        for (SchemeGroup& group : rules.schemeGroups()) {
            if (mixes(group.members)) {
                groups.push_back(std::move(group.members));
            }
        }
        return groups;
    }

    [[nodiscard]] Quantize quantizer(const Request& request, std::span<const Decision> decisions) const override {
        // vLLM keeps one tensor-wide scale for a fused group.
        std::map<std::string, std::vector<Tensor>> fused;
        for (const Tensor& tensor : request.source.tensors) {
            const Decision& decision = decisions[tensor.id];
            if (decision.action == Action::Quantize && decision.scheme->family->scaleRule == ScaleRule::TwoLevel) {
                fused[family::fusedGroupOf(tensor)].push_back(tensor);
            }
        }
        fused.erase("");
        std::vector<std::shared_ptr<SharedMagnitude>> shared(decisions.size());
        for (const auto& [key, members] : fused) {
            const auto magnitude = std::make_shared<SharedMagnitude>(members);
            std::ranges::for_each(members, [&](const Tensor& member) { shared[member.id] = magnitude; });
        }
        return [shared = std::move(shared)](const Tensor& tensor, const Decision& decision, QuantizeOptions options) {
            options.sharedMagnitude = shared[tensor.id];
            // Min-max stays the library's own rounding, whose scales are positive.
            options.signedScales = options.fit == Fit::Search && info(options.scheme.element()).bits == 4;
            return safetensors::toCompressedTensors(tensor, linear::floatTypeFor(tensor, decision), options);
        };
    }

    void finish(const Request& request, std::span<const Decision> decisions, Checkpoint& result) const override {
        const linear::Families families(request.source);
        const family::Family* last = nullptr;
        for (const Tensor& tensor : request.source.tensors) {
            const family::Family& family = families.of(tensor);
            const Decision& decision = decisions[tensor.id];
            if ((decision.action == Action::Quantize || linear::isCastToFp8(decision)) &&
                std::exchange(last, &family) != &family && !family.modelType().empty() && !family.isChecked()) {
                result.notices.push_back(fmt::format("The {} family is unchecked: no such export has been run in "
                                                     "transformers or vLLM. Try the model before you rely on it.",
                                                     family.modelType()));
            }
        }
        linear::noteWideLeftovers(decisions, result);
    }

    /// transformers unpacks every weight to the model's float type.
    [[nodiscard]] std::uint64_t loadedSize(const Checkpoint& result) const override {
        const DType main = mainFloatType(result.tensors);
        const auto width = static_cast<std::uint64_t>(info(main == DType::Unknown ? DType::F32 : main).bits / 8);
        std::uint64_t bytes = 0;
        for (const Tensor& tensor : result.tensors) {
            bytes += info(tensor.valueType()).isFloat() ? tensor.count() * width : tensor.storedSize();
        }
        return bytes;
    }
};

} // namespace

const Target& transformersTarget() {
    static const TransformersTarget target;
    return target;
}

} // namespace ingot
