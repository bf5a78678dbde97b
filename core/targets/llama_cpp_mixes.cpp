#include "core/targets/llama_cpp_mixes.h"

#include "core/family/roles.h"
#include "core/formats/gguf/container.h"
#include "core/io/text.h"

#include <algorithm>

namespace ingot {
namespace {

bool isOneOf(const Mix& mix, std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, mix.name) > 0;
}

bool has(std::string_view name, std::string_view part) {
    return name.find(part) != std::string_view::npos;
}

bool holdsValues(std::string_view name) {
    return has(name, "attn_v.weight") || has(name, "attn_qkv.weight") || has(name, "attn_kv_b.weight");
}

std::uint32_t layerOf(std::string_view name) {
    return family::layerOf(name).value_or(family::Number()).value;
}

/// The first and last eighth of the layers, and every third between.
bool getsMoreBits(std::uint64_t layer, std::uint64_t layers) {
    return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

} // namespace

MixChooser::MixChooser(const Checkpoint& model, bool hasImportance) : hasImportance_(hasImportance) {
    const auto number = [&](const char* key, double fallback) {
        return gguf::numberOf(model, gguf::architectureOf(model) + key, fallback);
    };
    const Tensor* output = model.find("output.weight");
    isTied_ = output == nullptr || !output->notes().leftOut.empty();
    const double heads = number(".attention.head_count", 1);
    hasGroupedQueries_ = heads >= 4 * number(".attention.head_count_kv", heads);
    hasEightExperts_ = number(".expert_count", 0) == 8;
    const double layers = number(".block_count", 0);
    layers_ = layers > 0 && layers < 0x1p20 ? static_cast<std::uint32_t>(layers) : 0;
    for (const Tensor& tensor : model.tensors) {
        if (holdsValues(tensor.name)) {
            layersWithValues_.push_back(layerOf(tensor.name));
        }
    }
    std::ranges::sort(layersWithValues_);
}

std::string_view MixChooser::typeOfValues(const Mix& mix, std::uint32_t layer) const {
    const auto place =
        static_cast<std::uint64_t>(std::ranges::lower_bound(layersWithValues_, layer) - layersWithValues_.begin());
    std::string_view type = mix.base;
    if (mix.name == "q2_k") {
        type = hasGroupedQueries_ ? "q4_k" : "q3_k";
    } else if (mix.name == "q3_k_m") {
        type = place < 2 ? "q5_k" : "q4_k";
    } else if (mix.name == "q3_k_l" || (mix.name == "q4_k_s" && place < 4) ||
               (mix.base.starts_with("iq4") && hasGroupedQueries_)) {
        type = "q5_k";
    } else if (isOneOf(mix, {"q4_k_m", "q5_k_m"}) && getsMoreBits(place, layersWithValues_.size())) {
        type = "q6_k";
    }
    // In the models of 70 billion parameters, these are small enough to spend bits on.
    constexpr std::uint32_t layersOf70B = 80;
    return layers_ == layersOf70B && hasGroupedQueries_ && (type == "q3_k" || type == "q4_k") ? "q5_k" : type;
}

std::string_view MixChooser::typeOfDown(const Mix& mix, std::uint32_t layer) const {
    const bool isEarly = layer < layers_ / 8;
    if (mix.name == "q2_k") {
        return "q3_k";
    }
    if (mix.name == "q3_k_m") {
        return layer < layers_ / 16 ? "q5_k" : "q4_k";
    }
    if (mix.name == "q3_k_l" ||
        (isEarly && (mix.name == "q4_k_s" || (mix.base.starts_with("iq4") && !hasImportance_)))) {
        return "q5_k";
    }
    if (isOneOf(mix, {"q4_k_m", "q5_k_m"}) && getsMoreBits(layer, layers_)) {
        return "q6_k";
    }
    if (isOneOf(mix, {"q4_0", "q5_0"}) && isEarly && hasImportance_) {
        return mix.name == "q4_0" ? "q4_1" : "q5_1";
    }
    return mix.base;
}

std::string_view MixChooser::typeOfAttentionOutput(const Mix& mix) const {
    if (hasEightExperts_) {
        return isOneOf(mix, {"q2_k", "q3_k_s", "q3_k_m", "q4_k_s", "q4_k_m", "iq4_nl", "iq4_xs"}) ? "q5_k" : mix.base;
    }
    if (mix.name == "q3_k_l") {
        return "q5_k";
    }
    if (mix.name == "q3_k_m") {
        return "q4_k";
    }
    return mix.name == "q2_k" ? "q3_k" : mix.base;
}

std::string_view MixChooser::typeOf(const Mix& mix, const Tensor& weight) const {
    const std::string& name = weight.name;
    if (mix.name == "mxfp4_moe") {
        return has(name, "_exps.") ? "mxfp4" : "q8_0";
    }
    if (name == "output.weight" || (isTied_ && name.ends_with("token_embd.weight"))) {
        return mix.base == "q8_0" ? "q8_0" : "q6_k";
    }
    if (mix.base.starts_with("tq") && name.ends_with("token_embd.weight")) {
        return "q4_k";
    }
    if (hasEightExperts_ && (holdsValues(name) || has(name, "attn_k.weight"))) {
        return "q8_0";
    }
    if (holdsValues(name)) {
        return typeOfValues(mix, layerOf(name));
    }
    if (has(name, "ffn_down")) {
        return typeOfDown(mix, layerOf(name));
    }
    return has(name, "attn_output.weight") ? typeOfAttentionOutput(mix) : mix.base;
}

const blocks::Codec* fitting(std::string_view type, std::uint64_t cols) {
    const blocks::Codec* codec = blocks::findCodec(type);
    if (cols % codec->blockSize == 0) {
        return codec;
    }
    const std::string_view fallback = findMix(type)->fallback;
    return fallback.empty() ? nullptr : fitting(fallback, cols);
}

} // namespace ingot
