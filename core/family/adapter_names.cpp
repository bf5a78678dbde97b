#include "core/family/adapter_names.h"

#include "core/io/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace ingot::family {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;
using Start = std::pair<std::string_view, int>;

/// A model with a head keeps the rest under one of these, or under its `model_type`.
constexpr auto roots =
    std::to_array<std::string_view>({"model", "transformer", "bert", "roberta", "deberta", "backbone"});

/// In memory, and in the files of models with a vision tower.
constexpr auto movedStarts = std::to_array<Pair>({
    {"model.language_model.", "language_model.model."},
    {"model.language_model.", "model."},
    {"language_model.model.", "model.language_model."},
    {"lm_head.", "language_model.lm_head."},
    {"model.vision_tower.", "vision_tower.vision_model."},
});
constexpr auto olderEndings =
    std::to_array<Pair>({{"LayerNorm.weight", "LayerNorm.gamma"}, {"LayerNorm.bias", "LayerNorm.beta"}});

constexpr auto startsInModels = std::to_array<Start>({
    {"unet/", 0},
    {"transformer/", 0},
    {"model.diffusion_model.", 0},
    {"diffusion_model.", 0},
    {"text_model.", 1},
    {"text_encoder/", 1},
    {"cond_stage_model.transformer.", 1},
    {"cond_stage_model.model.", 1},
    {"conditioner.embedders.0.transformer.", 1},
    {"text_encoders.clip_l.transformer.", 1},
    {"text_encoder_2/", 2},
    {"conditioner.embedders.1.model.", 2},
    {"text_encoders.clip_g.transformer.", 2},
    {"text_encoder_3/", 3},
    {"text_encoders.t5xxl.transformer.", 3},
});

constexpr auto startsInAdapters = std::to_array<Start>({
    {"lora_unet_", 0},
    {"lora_transformer_", 0},
    {"unet.", 0},
    {"transformer.", 0},
    {"diffusion_model.", 0},
    {"model.diffusion_model.", 0},
    {"lora_te_", 1},
    {"lora_te1_", 1},
    {"text_encoder.", 1},
    {"lora_te2_", 2},
    {"text_encoder_2.", 2},
    {"lora_te3_", 3},
    {"text_encoder_3.", 3},
});

/// diffusers once kept adapters in its attention processors, under these names.
constexpr auto processorEndings = std::to_array<Pair>({
    {"_processor_to_q", "_to_q"},
    {"_processor_to_k", "_to_k"},
    {"_processor_to_v", "_to_v"},
    {"_processor_to_out", "_to_out_0"},
    {"self_attn_to_q", "self_attn_q_proj"},
    {"self_attn_to_k", "self_attn_k_proj"},
    {"self_attn_to_v", "self_attn_v_proj"},
    {"self_attn_to_out", "self_attn_out_proj"},
});

ImageLayer imageLayerOf(std::string_view module, std::span<const Start> starts) {
    const auto start = std::ranges::find_if(starts, [&](const Start& each) { return module.starts_with(each.first); });
    ImageLayer layer{.path = std::string(module)};
    if (start != starts.end()) {
        layer = {start->second, std::string(module.substr(start->first.size()))};
    }
    std::ranges::replace(layer.path, '.', '_');
    // Only some versions of transformers put this in CLIP's names.
    if (constexpr std::string_view root = "text_model_"; layer.path.starts_with(root)) {
        layer.path.erase(0, root.size());
    }
    return layer;
}

std::vector<SplitLayer> withUnderscores(std::vector<SplitLayer> layers) {
    for (SplitLayer& layer : layers) {
        std::ranges::replace(layer.original, '.', '_');
        for (std::string& part : layer.parts) {
            std::ranges::replace(part, '.', '_');
        }
    }
    return layers;
}

} // namespace

std::vector<std::string> storedNamesOf(std::string_view name, std::string_view modelType) {
    std::vector<std::string> names{std::string(name)};
    for (const auto& [from, to] : movedStarts) {
        if (name.starts_with(from)) {
            names.push_back(fmt::format("{}{}", to, name.substr(from.size())));
        }
    }
    const auto addWithRoot = [&](std::string_view root) {
        const bool hasIt = name.substr(0, name.find('.')) == root && name.size() > root.size();
        names.push_back(hasIt ? std::string(name.substr(root.size() + 1)) : fmt::format("{}.{}", root, name));
    };
    std::ranges::for_each(roots, addWithRoot);
    addWithRoot(modelType);
    for (const auto& [from, to] : olderEndings) {
        for (std::size_t i = 0, count = name.ends_with(from) ? names.size() : 0; i < count; ++i) {
            names.push_back(names[i].substr(0, names[i].rfind(from)).append(to));
        }
    }
    return names;
}

ImageLayer imageLayerInModel(std::string_view module) {
    return imageLayerOf(module, startsInModels);
}

ImageLayer imageLayerInAdapter(std::string_view module) {
    ImageLayer layer = imageLayerOf(module, startsInAdapters);
    for (const auto& [from, to] : processorEndings) {
        if (layer.path.ends_with(from)) {
            layer.path.replace(layer.path.size() - from.size(), from.size(), to);
        }
    }
    return layer;
}

std::vector<std::string> otherUnetPaths(std::string_view path, int resnetsPerLevel) {
    std::vector<std::string> paths;
    const auto addIfUnder = [&](const std::string& from, const std::string& to) {
        if (path.starts_with(from) && (path.size() == from.size() || path[from.size()] == '_')) {
            paths.push_back(fmt::format("{}{}", to, path.substr(from.size())));
        }
    };
    for (const SplitLayer& layer : withUnderscores(unetLayers(resnetsPerLevel, [](auto /*start*/) { return false; }))) {
        addIfUnder(layer.parts.front(), layer.original);
        addIfUnder(layer.original, layer.parts.front());
    }
    return paths;
}

std::vector<SplitLayer> splitLayersWith(std::string_view path) {
    const std::vector<std::string_view> words = split(path, "_");
    const auto found = std::ranges::find_if(words, isNumber);
    const std::string_view number = found == words.end() ? "" : *found;
    std::vector<SplitLayer> layers;
    for (const Naming naming : {Naming::Flux, Naming::Wan, Naming::OpenClip}) {
        for (SplitLayer& layer : withUnderscores(layersOf(naming, number, {}))) {
            if (layer.original == path || std::ranges::count(layer.parts, path) != 0) {
                layers.push_back(std::move(layer));
            }
        }
    }
    return layers;
}

} // namespace ingot::family
