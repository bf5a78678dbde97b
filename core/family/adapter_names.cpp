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

/// diffusers' name, and Stability's.
constexpr auto resnetLayers = std::to_array<Pair>({
    {"norm1", "in_layers_0"},
    {"conv1", "in_layers_2"},
    {"time_emb_proj", "emb_layers_1"},
    {"norm2", "out_layers_0"},
    {"conv2", "out_layers_3"},
    {"conv_shortcut", "skip_connection"},
});
constexpr auto outerUnetLayers = std::to_array<Pair>({
    {"conv_in", "input_blocks_0_0"},
    {"conv_norm_out", "out_0"},
    {"conv_out", "out_2"},
    {"time_embedding_linear_1", "time_embed_0"},
    {"time_embedding_linear_2", "time_embed_2"},
    {"add_embedding_linear_1", "label_emb_0_0"},
    {"add_embedding_linear_2", "label_emb_0_2"},
    {"mid_block_attentions_0", "middle_block_1"},
});

/// A kind of block, by the starts of its two names, in which # is its number. Its layers are written "original:parts".
struct Block {
    std::string_view original;
    std::string_view diffusers;
    std::string_view layers;
};

constexpr auto blocks = std::to_array<Block>({
    // Flux
    {"double_blocks_#_", "transformer_blocks_#_",
     "img_attn_qkv:attn_to_q,attn_to_k,attn_to_v txt_attn_qkv:attn_add_q_proj,attn_add_k_proj,attn_add_v_proj "
     "img_attn_proj:attn_to_out_0 txt_attn_proj:attn_to_add_out img_mlp_0:ff_net_0_proj img_mlp_2:ff_net_2 "
     "txt_mlp_0:ff_context_net_0_proj txt_mlp_2:ff_context_net_2 img_mod_lin:norm1_linear "
     "txt_mod_lin:norm1_context_linear"},
    {"single_blocks_#_", "single_transformer_blocks_#_",
     "linear1:attn_to_q,attn_to_k,attn_to_v,proj_mlp linear2:proj_out modulation_lin:norm_linear"},
    {"", "",
     "img_in:x_embedder txt_in:context_embedder final_layer_linear:proj_out "
     "final_layer_adaLN_modulation_1:norm_out_linear"},
    {"time_in_", "time_text_embed_timestep_embedder_", "in_layer:linear_1 out_layer:linear_2"},
    {"vector_in_", "time_text_embed_text_embedder_", "in_layer:linear_1 out_layer:linear_2"},
    {"guidance_in_", "time_text_embed_guidance_embedder_", "in_layer:linear_1 out_layer:linear_2"},
    // OpenCLIP
    {"transformer_resblocks_#_", "encoder_layers_#_",
     "attn_in_proj:self_attn_q_proj,self_attn_k_proj,self_attn_v_proj attn_out_proj:self_attn_out_proj "
     "mlp_c_fc:mlp_fc1 mlp_c_proj:mlp_fc2"},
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

std::vector<std::pair<std::string, std::string>> unetStarts(int resnets) {
    constexpr int mostLevels = 6;
    std::vector<std::pair<std::string, std::string>> pairs(outerUnetLayers.begin(), outerUnetLayers.end());
    const auto addResnet = [&](const std::string& diffusers, const std::string& original) {
        for (const auto& [ours, theirs] : resnetLayers) {
            pairs.emplace_back(fmt::format("{}_{}", diffusers, ours), fmt::format("{}_{}", original, theirs));
        }
    };
    const auto addLayer = [&](const std::string& block, int index, const std::string& original) {
        addResnet(fmt::format("{}_resnets_{}", block, index), original + "_0");
        pairs.emplace_back(fmt::format("{}_attentions_{}", block, index), original + "_1");
    };
    addResnet("mid_block_resnets_0", "middle_block_0");
    addResnet("mid_block_resnets_1", "middle_block_2");
    for (int level = 0; level < mostLevels; ++level) {
        const int first = level * (resnets + 1);
        const std::string down = fmt::format("down_blocks_{}", level);
        const std::string up = fmt::format("up_blocks_{}", level);
        for (int index = 0; index <= resnets; ++index) {
            if (index < resnets) {
                addLayer(down, index, fmt::format("input_blocks_{}", first + index + 1));
            }
            addLayer(up, index, fmt::format("output_blocks_{}", first + index));
        }
        pairs.emplace_back(down + "_downsamplers_0_conv", fmt::format("input_blocks_{}_0_op", first + resnets + 1));
        // It follows the attention, in a level that has one.
        for (const int place : {1, 2}) {
            pairs.emplace_back(up + "_upsamplers_0_conv",
                               fmt::format("output_blocks_{}_{}_conv", first + resnets, place));
        }
    }
    return pairs;
}

std::string numbered(std::string_view start, std::string_view number, std::string_view layer) {
    const std::size_t mark = start.find('#');
    return mark == std::string_view::npos
               ? fmt::format("{}{}", start, layer)
               : fmt::format("{}{}{}{}", start.substr(0, mark), number, start.substr(mark + 1), layer);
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
    for (const auto& [diffusers, original] : unetStarts(resnetsPerLevel)) {
        addIfUnder(diffusers, original);
        addIfUnder(original, diffusers);
    }
    return paths;
}

std::vector<SplitLayer> splitLayersWith(std::string_view path) {
    const std::vector<std::string_view> words = split(path, "_");
    const auto found = std::ranges::find_if(words, isNumber);
    const std::string_view number = found == words.end() ? "" : *found;
    std::vector<SplitLayer> layers;
    for (const Block& block : blocks) {
        for (const std::string_view entry : split(block.layers, " ")) {
            const std::vector<std::string_view> names = split(entry, ":,");
            SplitLayer layer{.original = numbered(block.original, number, names[0]),
                             .swapsHalves = names[1] == "norm_out_linear"};
            for (const std::string_view part : std::span(names).subspan(1)) {
                layer.parts.push_back(numbered(block.diffusers, number, part));
            }
            if (layer.original == path || std::ranges::count(layer.parts, path) != 0) {
                layers.push_back(std::move(layer));
            }
        }
    }
    return layers;
}

} // namespace ingot::family
