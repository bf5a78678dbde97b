#include "core/targets/transformers_rules.h"

#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/io/disk.h"
#include "core/io/json.h"
#include "core/io/text.h"

#include <fmt/core.h>

#include <map>
#include <numeric>

namespace ingot {
namespace {

using family::Role;
using family::Trait;

bool isDiffusers(const Component& component) {
    return component.config->contains("_diffusers_version") || component.stem == "diffusion_pytorch_model";
}

bool isTimm(const Component& component) {
    return component.config->contains("pretrained_cfg");
}

std::string whyModelUnfit(const Component& component, const family::Family& family) {
    if (isDiffusers(component)) {
        return "part of a diffusers model, and diffusers does not load compressed-tensors; a cast to fp8 works";
    }
    if (isTimm(component)) {
        return "part of a timm model, and timm does not load compressed-tensors; a cast to f16 works";
    }
    if (family.has(Trait::Unloadable)) {
        return fmt::format("transformers cannot load a quantized {} model; a cast to f16 or fp8 works",
                           family.modelType());
    }
    return "";
}

std::string whyShapeUnfit(const Shape& shape, const Scheme& scheme) {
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

/// vLLM places each part of a fused layer by whole words of zero points, and by whole blocks.
bool partsAlign(const Tensor& tensor, const Scheme& scheme) {
    const bool holdsTwo = tensor.name.ends_with("gate_up_proj.weight");
    const std::uint64_t rows = tensor.shape[0] / (holdsTwo ? 2 : 1);
    const std::uint64_t perWord = scheme.asymmetric ? 32 / static_cast<std::uint64_t>(info(scheme.element()).bits) : 1;
    const std::uint64_t unit = holdsTwo && scheme.granularity == Granularity::Block ? scheme.size : perWord;
    return rows % unit == 0 || (!holdsTwo && family::fusedGroupOf(tensor).empty());
}

} // namespace

TransformersRules::TransformersRules(const Checkpoint& source) : source_(source), families_(source) {
    for (const Tensor& tensor : source.tensors) {
        if (tensor.shape.size() != 2 || !tensor.name.ends_with(".weight")) {
            continue;
        }
        // The same names are Linear in other models, where these two are taller than wide.
        const bool isNamedLikeGpt2 = tensor.name.ends_with("c_attn.weight") || tensor.name.ends_with("mlp.c_fc.weight");
        looksLikeGpt2_ = looksLikeGpt2_ || (isNamedLikeGpt2 && tensor.shape[0] < tensor.shape[1] &&
                                            families_.of(tensor).modelType() != "gpt_bigcode");
        hasBlocks_ = hasBlocks_ || family::isInBlock(tensor.name);
    }
    isSentenceTransformer_ = source.isFolder && isPresent(source.path / "modules.json");
}

std::string TransformersRules::whyNeverQuantized(const Tensor& tensor) const {
    std::string reason = whyModelUnfit(source_.componentOf(tensor), families_.of(tensor));
    reason = reason.empty() ? linear::whyNotLinear(tensor) : reason;
    return reason.empty() ? whyNotLoaded(tensor) : reason;
}

std::string TransformersRules::whyKept(const Tensor& tensor, const Scheme& scheme) const {
    std::string reason = whyNeverQuantized(tensor);
    reason = reason.empty() ? whyShapeUnfit(tensor.shape, scheme) : reason;
    return reason.empty() ? whySchemeUnfit(tensor, scheme) : reason;
}

std::string TransformersRules::whyNotCastToFp8(const Tensor& tensor) const {
    const Component& component = source_.componentOf(tensor);
    const Role role = family::roleOf(tensor);
    if ((!hasConfig(tensor) && !isDiffusers(component) && !isTimm(component)) || role == Role::Linear ||
        role == Role::StackedExperts) {
        return "";
    }
    return fmt::format("{}, and only Linear layers can take fp8 without a scale; f16 works", family::describe(role));
}

bool TransformersRules::isExpert(const Tensor& tensor) const {
    return hasConfig(tensor) && family::expertOf(tensor.name) && family::roleOf(tensor) == Role::Linear;
}

bool TransformersRules::mixesSchemes(const Tensor& tensor) const {
    // sentence-transformers calls the model's forward() itself, and so skips the hook that unpacks a mix.
    const family::Family& family = families_.of(tensor);
    return family.mixesSchemes() && !family.has(Trait::Rebuilt) && !isSentenceTransformer_;
}

std::vector<SchemeGroup> TransformersRules::schemeGroups() const {
    std::map<std::string, SchemeGroup> byKey;
    for (const Tensor& tensor : source_.tensors) {
        const auto join = [&](const std::string& key, std::string_view why) {
            byKey.try_emplace(key, why).first->second.members.push_back(tensor.id);
        };
        if (families_.of(tensor).has(Trait::NamelessInVllm) && whyNeverQuantized(tensor).empty()) {
            join(source_.componentOf(tensor).prefix + "/all", "vLLM cannot tell this model's layers apart by name");
        } else if (isExpert(tensor)) {
            join(source_.componentOf(tensor).prefix + "/experts", "transformers loads all experts by one scheme");
        } else if (const std::string key = family::fusedGroupOf(tensor); !key.empty()) {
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

std::string TransformersRules::whyNotLoaded(const Tensor& tensor) const {
    static const family::Family gpt2(Json{{"model_type", "gpt2"}});
    const family::Family& family = families_.of(tensor);
    if ((looksLikeGpt2_ ? gpt2 : family).has(Trait::Conv1d, tensor.name)) {
        return "a Conv1D layer, and the layout is only for Linear ones; a cast to f16 or fp8 works";
    }
    if (family.has(Trait::Rebuilt, tensor.name)) {
        return "transformers splits or reshapes this layer as it loads, and would lose its scales";
    }
    if (family.has(Trait::KeptInF32, tensor.name)) {
        return "transformers holds it in f32";
    }
    if (family.has(Trait::PlainInVllm, tensor.name)) {
        return "vLLM never quantizes this layer";
    }
    if (hasConfig(tensor) && hasBlocks_ && !family::isInBlock(tensor.name)) {
        return "outside the model's numbered blocks, where a matrix need not be a Linear layer";
    }
    return "";
}

std::string TransformersRules::whySchemeUnfit(const Tensor& tensor, const Scheme& scheme) const {
    if (hasConfig(tensor) && !partsAlign(tensor, scheme)) {
        return fmt::format("vLLM fuses it, and misplaces the {} of its {} rows; int8 works",
                           scheme.asymmetric ? "zero points" : "scales", tensor.shape[0]);
    }
    const bool isFp8 = scheme.element() == DType::F8E4M3FN;
    if (families_.of(tensor).has(Trait::OnlyRowFp8, tensor.name) &&
        (!isFp8 || scheme.granularity != Granularity::Channel)) {
        return "vLLM reorders this layer's rows, which only fp8 survives";
    }
    if (!isExpert(tensor)) {
        return "";
    }
    // transformers drops an expert's zero points and tensor-wide scale, and takes every fp8 scale for a row's.
    // vLLM takes one fp8 scale for a tensor only with calibrated activations.
    if (isFp8 ? scheme.granularity != Granularity::Channel
              : scheme.asymmetric || scheme.family->scaleRule == ScaleRule::TwoLevel) {
        return fmt::format("experts do not load correctly as {}; int4, int8, fp8 and mxfp4 work", scheme.name());
    }
    // Whatever transformers rebuilds goes through the experts' unpacker, and only fp8's lets a plain weight pass.
    if (!isFp8 && families_.of(tensor).has(Trait::Rebuilt)) {
        return "transformers loses other layers of this model if its experts are packed; fp8 works";
    }
    return "";
}

} // namespace ingot
