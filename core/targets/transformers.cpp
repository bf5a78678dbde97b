#include "core/targets/transformers.h"

#include "core/formats/safetensors/json.h"
#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/formats/safetensors/model.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/targets/linear_layers.h"

#include <map>

namespace ingot {
namespace {

using Action = Decision::Action;
using linear::LayerName;
using safetensors::Json;

/// Judges which of a model's matrices transformers will load as quantized Linear layers.
class Judge {
public:
    explicit Judge(const Checkpoint& source) : model_(*safetensors::Model::of(source)) {
        // The same names are Linear in other models, where these two are taller than wide.
        usesConv1d_ = std::ranges::any_of(source.tensors, [](const Tensor& tensor) {
            return (tensor.name.ends_with("c_attn.weight") || tensor.name.ends_with("c_fc.weight")) &&
                   tensor.shape.size() == 2 && tensor.shape[0] < tensor.shape[1];
        });
    }

    [[nodiscard]] std::string whyKept(const Tensor& tensor, const Scheme& scheme) const {
        std::string reason = linear::whyNotLinear(tensor);
        reason = reason.empty() ? whyNotLoaded(tensor) : reason;
        return reason.empty() ? whyShapeUnfit(tensor.shape, scheme) : reason;
    }

private:
    [[nodiscard]] std::string whyNotLoaded(const Tensor& tensor) const {
        const LayerName layer(tensor);
        const safetensors::Component& component = model_.componentOf(tensor);
        const Json& config = *component.config;
        const std::string type = safetensors::textOf(config, "model_type");
        if (layer.leafIs({"c_attn", "c_proj", "c_fc", "q_attn"}) &&
            (usesConv1d_ || type == "gpt2" || type == "openai-gpt" || type == "imagegpt")) {
            return "a Conv1D layer, and transformers quantizes only Linear ones";
        }
        if (config.contains("_diffusers_version") || component.name.stem == "diffusion_pytorch_model") {
            return "part of a diffusers model, and diffusers does not load compressed-tensors";
        }
        if (config.contains("architecture") && config.contains("pretrained_cfg")) {
            return "part of a timm model, and timm does not load compressed-tensors";
        }
        if (type.empty()) {
            return "";
        }
        if (!layer.isInBlock() && tensor.name.find('.') != tensor.name.rfind('.') && hasBlocks(config)) {
            return "outside the model's repeated blocks, where a matrix need not be a Linear layer";
        }
        return "";
    }

    static bool hasBlocks(const Json& config) {
        return config.contains("num_hidden_layers") || config.contains("text_config");
    }

    static std::string whyShapeUnfit(const Shape& shape, const Scheme& scheme) {
        if (scheme.granularity == Granularity::Group && shape[1] % scheme.size != 0) {
            return fmt::format("its {} columns do not divide into groups of {}", shape[1], scheme.size);
        }
        // Loaders infer the block size from the shapes.
        if (scheme.granularity == Granularity::Block &&
            (shape[0] % scheme.size != 0 || shape[1] % scheme.size != 0 || shape[1] == scheme.size)) {
            return fmt::format("its shape {} does not divide into at least two columns of {} x {} blocks",
                               formatShape(shape), scheme.size, scheme.size);
        }
        return whyTooWide(safetensors::compressedTensorsEncoding(shape, scheme, DType::F32));
    }

    const safetensors::Model& model_;
    bool usesConv1d_;
};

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

/// Gives every member of a fused group the same decision: all are quantized alike, or none is.
void reconcile(const Checkpoint& source, const Judge& judge, std::span<const std::size_t> group,
               std::span<Decision> decisions) {
    std::optional<std::size_t> leader;
    for (const std::size_t i : group) {
        const auto bits = [&](std::size_t index) { return info(decisions[index].scheme->element()).bits; };
        leader = decisions[i].action == Action::Quantize && (!leader || bits(i) > bits(*leader)) ? i : leader;
    }
    if (!leader) {
        return;
    }
    const Decision lead = decisions[*leader];
    const auto blocker = std::ranges::find_if(group, [&](std::size_t i) {
        return !decisions[i].kept.empty() || decisions[i].action == Action::Drop ||
               !info(source.tensors[i].valueType()).isFloat() || !source.tensors[i].remarks().pinned.empty() ||
               !judge.whyKept(source.tensors[i], *lead.scheme).empty();
    });
    for (const std::size_t i : group) {
        Decision& decision = decisions[i];
        if (blocker != group.end() && decision.action == Action::Quantize) {
            decision.keep(fmt::format("vLLM fuses it with {}, which is kept", source.tensors[*blocker].name));
        } else if (blocker == group.end() && (decision.action != Action::Quantize || decision.scheme != lead.scheme)) {
            decision = lead;
            decision.note =
                fmt::format("converted together with {}, since vLLM fuses the two", source.tensors[*leader].name);
        }
    }
}

std::vector<Scheme> parseSchemes(std::initializer_list<std::string_view> spellings) {
    std::vector<Scheme> schemes;
    std::ranges::transform(spellings, std::back_inserter(schemes), Scheme::parse);
    return schemes;
}

class TransformersTarget final : public Target {
public:
    [[nodiscard]] std::string_view name() const override { return "transformers"; }
    [[nodiscard]] std::string_view title() const override { return "transformers and vLLM"; }
    [[nodiscard]] std::string_view format() const override { return "safetensors"; }

    [[nodiscard]] std::vector<Scheme> schemes() const override {
        return parseSchemes({"int8", "fp8", "fp8:block128", "fp8:tensor", "int4:g32:asym", "int4:g32", "nvfp4",
                             "int4:g64:asym", "int4:g64", "mxfp4", "int4:g128:asym", "int4:g128"});
    }

    /// At each size an integer scheme has the least error, and they all share one format.
    [[nodiscard]] std::vector<Scheme> budgetSchemes() const override {
        return parseSchemes({"int8", "int4:g32:asym", "int4:g64:asym", "int4:g128:asym", "int4:g128"});
    }

    void review(const Request& request, std::span<Decision> decisions) const override {
        if (std::ranges::count(decisions, Action::Quantize, &Decision::action) == 0) {
            return;
        }
        const Checkpoint& source = request.source;
        const Judge judge(source);
        for (std::size_t i = 0; i < decisions.size(); ++i) {
            if (decisions[i].action != Action::Quantize) {
                continue;
            }
            if (std::string reason = judge.whyKept(source.tensors[i], *decisions[i].scheme); !reason.empty()) {
                decisions[i].keep(std::move(reason));
            }
        }
        for (const std::vector<std::size_t>& group : fusedGroups(source)) {
            reconcile(source, judge, group, decisions);
        }
        linear::settleQuantizedInput(source, decisions, safetensors::compressedTensorsLayout);
    }

    [[nodiscard]] std::vector<std::vector<std::size_t>> fusedGroups(const Checkpoint& source) const override {
        std::map<std::string, std::vector<std::size_t>> byKey;
        for (std::size_t i = 0; i < source.tensors.size(); ++i) {
            if (std::string key = fusionKey(source.tensors[i]); !key.empty()) {
                byKey[std::move(key)].push_back(i);
            }
        }
        std::vector<std::vector<std::size_t>> groups;
        for (auto& [key, group] : byKey) {
            if (group.size() > 1) {
                groups.push_back(std::move(group));
            }
        }
        return groups;
    }

    void quantize(const Request& request, std::span<const Decision> decisions, std::span<const GaugePtr> gauges,
                  std::span<Tensor> tensors) const override {
        // vLLM keeps one tensor-wide scale for a fused group.
        std::map<std::size_t, std::shared_ptr<SharedMagnitude>> shared;
        for (const std::vector<std::size_t>& group : fusedGroups(request.source)) {
            std::vector<Tensor> members;
            std::ranges::transform(group, std::back_inserter(members), [&](std::size_t i) { return tensors[i]; });
            const auto magnitude = std::make_shared<SharedMagnitude>(std::move(members));
            std::ranges::for_each(group, [&](std::size_t i) { shared[i] = magnitude; });
        }
        for (std::size_t i = 0; i < decisions.size(); ++i) {
            if (decisions[i].action == Action::Quantize) {
                QuantizeOptions options = quantizeOptions(decisions[i], gauges[i]);
                options.sharedMagnitude = shared[i];
                tensors[i] = safetensors::toCompressedTensors(tensors[i],
                                                              linear::floatTypeFor(tensors[i], decisions[i]), options);
            }
        }
    }
};

} // namespace

const Target& transformersTarget() {
    static const TransformersTarget target;
    return target;
}

} // namespace ingot
