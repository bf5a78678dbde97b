#include "core/targets/transformers.h"

#include "core/formats/safetensors/layouts/comfyui.h"
#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/formats/safetensors/safetensors_format.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/json.h"
#include "core/io/text.h"
#include "core/model/folder.h"
#include "core/targets/architectures.h"
#include "core/targets/linear_layers.h"

#include <map>
#include <numeric>

namespace ingot {
namespace {

using Action = Decision::Action;
using linear::LayerName;

bool isMatrixWeight(const Tensor& tensor) {
    return tensor.shape.size() == 2 && tensor.name.ends_with(".weight");
}

/// The layers that vLLM joins into one matrix share a key; other tensors have none.
std::string fusionKey(const Tensor& tensor) {
    static const std::map<std::string_view, std::string_view> fused{
        {"q_proj.weight", "qkv"},        {"k_proj.weight", "qkv"},      {"v_proj.weight", "qkv"},
        {"query.weight", "qkv"},         {"key.weight", "qkv"},         {"value.weight", "qkv"},
        {"gate_proj.weight", "gate_up"}, {"up_proj.weight", "gate_up"}, {"w1.weight", "gate_up"},
        {"w3.weight", "gate_up"},        {"q_a_proj.weight", "qkv_a"},  {"kv_a_proj_with_mqa.weight", "qkv_a"}};
    const std::string_view name = tensor.name;
    const std::size_t start = name.substr(0, name.rfind('.')).rfind('.') + 1;
    const auto found = fused.find(name.substr(start));
    return found == fused.end() || tensor.shape.size() != 2 ? ""
                                                            : fmt::format("{}{}", name.substr(0, start), found->second);
}

/// Weights that must be quantized alike, or not at all.
struct SchemeGroup {
    std::string_view why;
    std::vector<std::size_t> members;

    void holdBack(Decision& decision, const Tensor& blocker) const {
        decision.keep(fmt::format("{} is kept, and {}", blocker.name, why));
    }

    void bringAlong(Decision& decision, const Decision& lead, const Tensor& leader) const {
        decision = lead;
        decision.note = fmt::format("converted together with {}, since {}", leader.name, why);
    }
};

/// Says which of a model's matrices transformers will load as quantized Linear layers.
class LayerRules {
public:
    explicit LayerRules(const Checkpoint& source) : source_(source) {
        for (const Tensor& tensor : source.tensors) {
            // The same names are Linear in other models, where these two are taller than wide.
            const bool isNamedLikeGpt2 =
                tensor.name.ends_with("c_attn.weight") || tensor.name.ends_with("mlp.c_fc.weight");
            looksLikeConv1d_ =
                looksLikeConv1d_ || (isNamedLikeGpt2 && isMatrixWeight(tensor) && tensor.shape[0] < tensor.shape[1] &&
                                     typeOf(tensor) != "gpt_bigcode");
            hasBlocks_ = hasBlocks_ || (isMatrixWeight(tensor) && LayerName(tensor).isInBlock());
        }
    }

    [[nodiscard]] std::string whyKept(const Tensor& tensor, const Scheme& scheme) const {
        std::string reason = linear::whyNotLinear(tensor);
        reason = reason.empty() ? whyNotLoaded(tensor) : reason;
        reason = reason.empty() ? whySchemeUnfit(tensor, scheme) : reason;
        return reason.empty() ? whyShapeUnfit(tensor.shape, scheme) : reason;
    }

    [[nodiscard]] std::vector<SchemeGroup> schemeGroups() const {
        std::map<std::string, SchemeGroup> byKey;
        for (const Tensor& tensor : source_.tensors) {
            const auto join = [&](const std::string& key, std::string_view why) {
                byKey.try_emplace(source_.componentOf(tensor).prefix + key, why)
                    .first->second.members.push_back(tensor.id);
            };
            const std::string type = isMatrixWeight(tensor) ? typeOf(tensor) : "";
            if (architectures::renamesLayers(type) && LayerName(tensor).isInBlock() &&
                linear::whyNotLinear(tensor).empty()) {
                join("/blocks", "transformers cannot tell this model's layers apart");
            } else if (!type.empty() && tensor.name.find("experts.") != std::string::npos &&
                       linear::whyNotLinear(tensor).empty()) {
                join("/experts", "transformers loads all experts by one scheme");
            } else if (const std::string key = fusionKey(tensor); !key.empty()) {
                join(key, "vLLM fuses them");
            }
        }
        std::vector<SchemeGroup> found;
        for (auto& [key, group] : byKey) {
            if (group.members.size() > 1) {
                found.push_back(std::move(group));
            }
        }
        return found;
    }

private:
    /// Empty without a config.
    [[nodiscard]] std::string typeOf(const Tensor& tensor) const {
        return textOf(*source_.componentOf(tensor).config, "model_type");
    }

    [[nodiscard]] std::string whyNotLoaded(const Tensor& tensor) const {
        const LayerName layer(tensor);
        const Component& component = source_.componentOf(tensor);
        const std::string type = typeOf(tensor);
        if (layer.leafIs({"c_attn", "c_proj", "c_fc", "q_attn"}) &&
            (looksLikeConv1d_ || architectures::usesConv1d(type))) {
            return "a Conv1D layer, and transformers quantizes only Linear ones";
        }
        if (component.config->contains("_diffusers_version") || component.stem == "diffusion_pytorch_model") {
            return "part of a diffusers model, and diffusers does not load compressed-tensors";
        }
        if (component.config->contains("pretrained_cfg")) {
            return "part of a timm model, and timm does not load compressed-tensors";
        }
        if (architectures::rebuildsLayers(type)) {
            return fmt::format(
                "transformers rebuilds the layers of a {} model as it loads them, and would lose their scales", type);
        }
        if (!type.empty() && hasBlocks_ && !layer.isInBlock()) {
            return "outside the model's numbered blocks, where a matrix need not be a Linear layer";
        }
        return "";
    }

    [[nodiscard]] std::string whySchemeUnfit(const Tensor& tensor, const Scheme& scheme) const {
        const std::string type = typeOf(tensor);
        if (scheme.element() != DType::F8E4M3FN && architectures::readsWeight(type, tensor.name)) {
            return fmt::format("transformers fails to load this layer of a {} model packed; fp8 works", type);
        }
        // It drops an expert's zero points and tensor-wide scale, and takes every fp8 scale for a row's.
        const bool suitsExperts = !scheme.asymmetric && scheme.granularity != Granularity::Block &&
                                  scheme.family->scaleRule != ScaleRule::TwoLevel;
        if (!type.empty() && !suitsExperts && tensor.name.find("experts.") != std::string::npos) {
            return fmt::format("transformers does not load experts rightly as {}; int4, int8, fp8 and mxfp4 work",
                               scheme.name());
        }
        return "";
    }

    static std::string whyShapeUnfit(const Shape& shape, const Scheme& scheme) {
        if (scheme.granularity == Granularity::Group && shape[1] % scheme.size != 0) {
            const std::uint64_t fitting = std::gcd(shape[1], scheme.size);
            const bool hasChoice = fitting >= 32 && !scheme.family->options.empty();
            return fmt::format("its {} columns do not divide into groups of {}{}", shape[1], scheme.size,
                               hasChoice ? fmt::format("; g{} would fit", fitting) : "");
        }
        // Loaders infer the block size from the shapes.
        if (scheme.granularity == Granularity::Block &&
            (shape[0] % scheme.size != 0 || shape[1] % scheme.size != 0 || shape[1] == scheme.size)) {
            return fmt::format("its shape {} does not divide into at least two columns of {} x {} blocks",
                               formatShape(shape), scheme.size, scheme.size);
        }
        return whyTooWide(safetensors::compressedTensorsEncoding(shape, scheme, DType::F32));
    }

    const Checkpoint& source_;

    bool looksLikeConv1d_ = false;
    bool hasBlocks_ = false;
};

/// Gives every member of a group the same decision: the most bits that any was asked for, by the latest rule, or none
/// if one is kept.
void reconcile(const Checkpoint& source, const LayerRules& rules, const SchemeGroup& group,
               std::span<Decision> decisions) {
    const auto rank = [&](std::size_t i) {
        return std::pair(decisions[i].action == Action::Quantize ? info(decisions[i].scheme->element()).bits : 0,
                         decisions[i].rule);
    };
    const std::size_t leader = std::ranges::max(group.members, {}, rank);
    const Decision lead = decisions[leader];
    if (lead.action != Action::Quantize) {
        return;
    }
    const auto blocker = std::ranges::find_if(group.members, [&](std::size_t i) {
        const Tensor& tensor = source.tensors[i];
        const bool isAccepted = decisions[i].action == Action::Quantize && decisions[i].scheme == lead.scheme;
        return decisions[i].action != Action::Drop && !isAccepted &&
               (!decisions[i].kept.empty() || !info(tensor.valueType()).isFloat() || !tensor.notes().pinned.empty() ||
                !rules.whyKept(tensor, *lead.scheme).empty());
    });
    for (const std::size_t i : group.members) {
        Decision& decision = decisions[i];
        if (blocker != group.members.end() && decision.action == Action::Quantize) {
            group.holdBack(decision, source.tensors[*blocker]);
        } else if (blocker == group.members.end() && decision.action != Action::Drop &&
                   (decision.action != Action::Quantize || decision.scheme != lead.scheme)) {
            group.bringAlong(decision, lead, source.tensors[leader]);
        }
    }
}

bool isDequantized(const Tensor& tensor, const Decision& decision) {
    return tensor.quantized != nullptr && decision.action == Action::Cast;
}

/// The same for the way back: every quantized member becomes plain, or none does if one is kept.
void dequantizeTogether(const Checkpoint& source, const SchemeGroup& group, std::span<Decision> decisions) {
    const auto stays = [&](std::size_t i) {
        return source.tensors[i].quantized != nullptr && decisions[i].action == Action::Copy;
    };
    const auto leader = std::ranges::find_if(
        group.members, [&](std::size_t i) { return isDequantized(source.tensors[i], decisions[i]); });
    if (leader == group.members.end()) {
        return;
    }
    const Decision lead = decisions[*leader];
    const auto blocker =
        std::ranges::find_if(group.members, [&](std::size_t i) { return stays(i) && !decisions[i].kept.empty(); });
    for (const std::size_t i : group.members) {
        if (blocker != group.members.end() && isDequantized(source.tensors[i], decisions[i])) {
            group.holdBack(decisions[i], source.tensors[*blocker]);
        } else if (blocker == group.members.end() && stays(i)) {
            group.bringAlong(decisions[i], lead, source.tensors[*leader]);
        }
    }
}

class TransformersTarget final : public Target {
public:
    [[nodiscard]] std::string_view name() const override { return "transformers"; }
    [[nodiscard]] std::string_view title() const override { return "transformers and vLLM"; }
    [[nodiscard]] const Writer& writer() const override { return safetensorsWriter(); }

    [[nodiscard]] std::vector<Scheme> schemes() const override {
        return parseSchemes({"int8", "fp8", "fp8:block128", "fp8:tensor", "int4:g32:asym", "int4:g32", "nvfp4",
                             "int4:g64:asym", "int4:g64", "mxfp4", "int4:g128:asym", "int4:g128"});
    }

    /// At each size an integer scheme has the least error, and they all share one format.
    [[nodiscard]] std::vector<Scheme> budgetSchemes() const override {
        return parseSchemes({"int8", "int4:g32:asym", "int4:g64:asym", "int4:g128:asym", "int4:g128"});
    }

    [[nodiscard]] bool loads(const Quantized& weight) const override {
        return !weight.layout.starts_with(safetensors::comfyUiLayout);
    }

    void review(const Request& request, std::span<Decision> decisions) const override {
        const Checkpoint& source = request.source;
        const auto changesQuantization = [&](const Tensor& tensor) {
            return decisions[tensor.id].action == Action::Quantize || isDequantized(tensor, decisions[tensor.id]);
        };
        if (std::ranges::none_of(source.tensors, changesQuantization)) {
            return;
        }
        const LayerRules rules(source);
        parallelFor(decisions.size(), [&](std::size_t i) {
            if (decisions[i].action != Action::Quantize) {
                return;
            }
            if (std::string reason = rules.whyKept(source.tensors[i], *decisions[i].scheme); !reason.empty()) {
                decisions[i].keep(std::move(reason));
            }
        });
        for (const SchemeGroup& group : rules.schemeGroups()) {
            reconcile(source, rules, group, decisions);
            dequantizeTogether(source, group, decisions);
        }
        linear::settleQuantizedInput(source, decisions, safetensors::compressedTensorsLayout);
    }

    [[nodiscard]] std::vector<std::vector<std::size_t>> fusedGroups(const Checkpoint& source) const override {
        std::vector<std::vector<std::size_t>> groups;
        std::ranges::transform(LayerRules(source).schemeGroups(), std::back_inserter(groups), &SchemeGroup::members);
        return groups;
    }

    [[nodiscard]] Quantize quantizer(const Request& request, std::span<const Decision> decisions) const override {
        // vLLM keeps one tensor-wide scale for a fused group.
        std::map<std::string, std::vector<Tensor>> fused;
        for (const Tensor& tensor : request.source.tensors) {
            const Decision& decision = decisions[tensor.id];
            if (decision.action == Action::Quantize && decision.scheme->family->scaleRule == ScaleRule::TwoLevel) {
                fused[fusionKey(tensor)].push_back(tensor);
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
};

} // namespace

const Target& transformersTarget() {
    static const TransformersTarget target;
    return target;
}

} // namespace ingot
