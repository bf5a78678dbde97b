#include "core/family/image_names.h"

#include "core/io/text.h"

#include <fmt/core.h>

#include <array>

namespace ingot::family {
namespace {

/// A kind of block, by the starts of its two names, in which # is its number. Its layers are written "original:parts",
/// or once if the names are the same. A ~ marks one that swaps its halves.
struct Block {
    Naming naming;
    std::string_view original;
    std::string_view other;
    std::string_view layers;
};

using enum Naming;

constexpr std::string_view twoLinears = "in_layer:linear_1 out_layer:linear_2";
constexpr std::string_view numberedLinears = "0:linear_1 2:linear_2";
constexpr std::string_view feedForward = "fc1:net.0.proj fc2:net.2";
constexpr std::string_view finalLayer = "linear:proj_out ~adaLN_modulation.1:norm_out.linear";
constexpr std::string_view auraMlp = "c_fc1:linear_1 c_fc2:linear_2 c_proj:out_projection";
constexpr std::string_view cosmosAttention =
    "q_proj:to_q k_proj:to_k v_proj:to_v output_proj:to_out.0 q_norm:norm_q k_norm:norm_k";
constexpr std::string_view luminaBlock =
    "attention.qkv:attn.to_q,attn.to_k,attn.to_v attention.out:attn.to_out.0 attention.q_norm:attn.norm_q "
    "attention.k_norm:attn.norm_k feed_forward.w1:feed_forward.linear_1 feed_forward.w2:feed_forward.linear_2 "
    "feed_forward.w3:feed_forward.linear_3 adaLN_modulation.1:norm1.linear attention_norm1:norm1.norm "
    "attention_norm1:norm1 attention_norm2:norm2 ffn_norm1 ffn_norm2";
constexpr std::string_view wanBlock =
    "self_attn.q:attn1.to_q self_attn.k:attn1.to_k self_attn.v:attn1.to_v self_attn.o:attn1.to_out.0 "
    "self_attn.norm_q:attn1.norm_q self_attn.norm_k:attn1.norm_k cross_attn.q:attn2.to_q cross_attn.k:attn2.to_k "
    "cross_attn.v:attn2.to_v cross_attn.o:attn2.to_out.0 cross_attn.norm_q:attn2.norm_q cross_attn.norm_k:attn2.norm_k "
    "cross_attn.k_img:attn2.add_k_proj cross_attn.v_img:attn2.add_v_proj cross_attn.norm_k_img:attn2.norm_added_k "
    "ffn.0:ffn.net.0.proj ffn.2:ffn.net.2 norm3:norm2 modulation:scale_shift_table before_proj:proj_in "
    "after_proj:proj_out";
constexpr std::string_view zImageBlock =
    "attention.qkv:attention.to_q,attention.to_k,attention.to_v attention.out:attention.to_out.0 "
    "attention.q_norm:attention.norm_q attention.k_norm:attention.norm_k feed_forward adaLN_modulation "
    "attention_norm1 attention_norm2 ffn_norm1 ffn_norm2";
constexpr std::string_view wanResnet =
    "residual.0:norm1 residual.2:conv1 residual.3:norm2 residual.6:conv2 shortcut:conv_shortcut";
constexpr std::string_view wanSampler = "resample time_conv";
constexpr std::string_view unetResnet = "in_layers.0:norm1 in_layers.2:conv1 emb_layers.1:time_emb_proj "
                                        "out_layers.0:norm2 out_layers.3:conv2 skip_connection:conv_shortcut";
constexpr std::string_view unetAttention = "norm proj_in proj_out transformer_blocks";

constexpr auto blocks = std::to_array<Block>({
    {AuraFlow, "double_layers.#.", "joint_transformer_blocks.#.",
     "attn.w2q:attn.to_q attn.w2k:attn.to_k attn.w2v:attn.to_v attn.w2o:attn.to_out.0 attn.w1q:attn.add_q_proj "
     "attn.w1k:attn.add_k_proj attn.w1v:attn.add_v_proj attn.w1o:attn.to_add_out modX.1:norm1.linear "
     "modC.1:norm1_context.linear"},
    {AuraFlow, "double_layers.#.mlpX.", "joint_transformer_blocks.#.ff.", auraMlp},
    {AuraFlow, "double_layers.#.mlpC.", "joint_transformer_blocks.#.ff_context.", auraMlp},
    {AuraFlow, "single_layers.#.", "single_transformer_blocks.#.",
     "attn.w1q:attn.to_q attn.w1k:attn.to_k attn.w1v:attn.to_v attn.w1o:attn.to_out.0 modCX.1:norm1.linear"},
    {AuraFlow, "single_layers.#.mlp.", "single_transformer_blocks.#.ff.", auraMlp},
    {AuraFlow, "t_embedder.mlp.", "time_step_proj.", numberedLinears},
    {AuraFlow, "", "",
     "positional_encoding:pos_embed.pos_embed register_tokens cond_seq_linear:context_embedder "
     "init_x_linear:pos_embed.proj final_linear:proj_out ~modF.1:norm_out.linear"},

    {Cosmos, "blocks.#.self_attn.", "transformer_blocks.#.attn1.", cosmosAttention},
    {Cosmos, "blocks.#.cross_attn.", "transformer_blocks.#.attn2.", cosmosAttention},
    {Cosmos, "blocks.#.", "transformer_blocks.#.",
     "adaln_modulation_self_attn.1:norm1.linear_1 adaln_modulation_self_attn.2:norm1.linear_2 "
     "adaln_modulation_cross_attn.1:norm2.linear_1 adaln_modulation_cross_attn.2:norm2.linear_2 "
     "adaln_modulation_mlp.1:norm3.linear_1 adaln_modulation_mlp.2:norm3.linear_2 mlp.layer1:ff.net.0.proj "
     "mlp.layer2:ff.net.2"},
    {Cosmos, "", "",
     "t_embedder.1:time_embed.t_embedder t_embedding_norm:time_embed.norm x_embedder.proj.1:patch_embed.proj "
     "final_layer.adaln_modulation.1:norm_out.linear_1 final_layer.adaln_modulation.2:norm_out.linear_2 "
     "final_layer.linear:proj_out"},

    {Flux, "double_blocks.#.", "transformer_blocks.#.",
     "img_attn.qkv:attn.to_q,attn.to_k,attn.to_v txt_attn.qkv:attn.add_q_proj,attn.add_k_proj,attn.add_v_proj "
     "img_attn.proj:attn.to_out.0 txt_attn.proj:attn.to_add_out img_mlp.0:ff.net.0.proj img_mlp.2:ff.net.2 "
     "txt_mlp.0:ff_context.net.0.proj txt_mlp.2:ff_context.net.2 img_mod.lin:norm1.linear "
     "txt_mod.lin:norm1_context.linear img_attn.norm.query_norm.scale:attn.norm_q.weight "
     "img_attn.norm.key_norm.scale:attn.norm_k.weight txt_attn.norm.query_norm.scale:attn.norm_added_q.weight "
     "txt_attn.norm.key_norm.scale:attn.norm_added_k.weight"},
    {Flux, "single_blocks.#.", "single_transformer_blocks.#.",
     "linear1:attn.to_q,attn.to_k,attn.to_v,proj_mlp linear2:proj_out modulation.lin:norm.linear "
     "norm.query_norm.scale:attn.norm_q.weight norm.key_norm.scale:attn.norm_k.weight"},
    {Flux, "", "", "img_in:x_embedder txt_in:context_embedder"},
    {Flux, "final_layer.", "", finalLayer},
    {Flux, "time_in.", "time_text_embed.timestep_embedder.", twoLinears},
    {Flux, "vector_in.", "time_text_embed.text_embedder.", twoLinears},
    {Flux, "guidance_in.", "time_text_embed.guidance_embedder.", twoLinears},
    // Flux.2
    {Flux, "double_blocks.#.", "transformer_blocks.#.",
     "img_mlp.0:ff.linear_in img_mlp.2:ff.linear_out txt_mlp.0:ff_context.linear_in txt_mlp.2:ff_context.linear_out"},
    {Flux, "single_blocks.#.", "single_transformer_blocks.#.", "linear1:attn.to_qkv_mlp_proj linear2:attn.to_out"},
    {Flux, "time_in.", "time_guidance_embed.timestep_embedder.", twoLinears},
    {Flux, "guidance_in.", "time_guidance_embed.guidance_embedder.", twoLinears},
    {Flux, "double_stream_modulation_", "double_stream_modulation_", "img.lin:img.linear txt.lin:txt.linear"},
    {Flux, "single_stream_modulation.", "single_stream_modulation.", "lin:linear"},
    // Chroma
    {Flux, "distilled_guidance_layer.layers.#.", "distilled_guidance_layer.layers.#.", twoLinears},
    {Flux, "distilled_guidance_layer.norms.#.", "distilled_guidance_layer.norms.#.", "scale:weight"},
    {Flux, "distilled_guidance_layer.", "distilled_guidance_layer.", "in_proj out_proj"},

    {HunyuanVideo, "double_blocks.#.", "transformer_blocks.#.",
     "img_attn_qkv:attn.to_q,attn.to_k,attn.to_v txt_attn_qkv:attn.add_q_proj,attn.add_k_proj,attn.add_v_proj "
     "img_attn_proj:attn.to_out.0 txt_attn_proj:attn.to_add_out img_attn_q_norm:attn.norm_q "
     "img_attn_k_norm:attn.norm_k txt_attn_q_norm:attn.norm_added_q txt_attn_k_norm:attn.norm_added_k "
     "img_mod.linear:norm1.linear txt_mod.linear:norm1_context.linear"},
    {HunyuanVideo, "double_blocks.#.img_mlp.", "transformer_blocks.#.ff.", feedForward},
    {HunyuanVideo, "double_blocks.#.txt_mlp.", "transformer_blocks.#.ff_context.", feedForward},
    {HunyuanVideo, "single_blocks.#.", "single_transformer_blocks.#.",
     "linear1:attn.to_q,attn.to_k,attn.to_v,proj_mlp linear2:proj_out modulation.linear:norm.linear "
     "q_norm:attn.norm_q k_norm:attn.norm_k"},
    {HunyuanVideo, "txt_in.individual_token_refiner.blocks.#.", "context_embedder.token_refiner.refiner_blocks.#.",
     "self_attn_qkv:attn.to_q,attn.to_k,attn.to_v self_attn_proj:attn.to_out.0 adaLN_modulation.1:norm_out.linear "
     "mlp.fc1:ff.net.0.proj mlp.fc2:ff.net.2 norm1 norm2"},
    {HunyuanVideo, "txt_in.", "context_embedder.", "input_embedder:proj_in c_embedder:time_text_embed.text_embedder"},
    {HunyuanVideo, "txt_in.t_embedder.mlp.", "context_embedder.time_text_embed.timestep_embedder.", numberedLinears},
    {HunyuanVideo, "time_in.mlp.", "time_text_embed.timestep_embedder.", numberedLinears},
    {HunyuanVideo, "guidance_in.mlp.", "time_text_embed.guidance_embedder.", numberedLinears},
    {HunyuanVideo, "vector_in.", "time_text_embed.text_embedder.", twoLinears},
    {HunyuanVideo, "final_layer.", "", finalLayer},
    {HunyuanVideo, "", "", "img_in:x_embedder"},

    {Ltx, "transformer_blocks.#.", "transformer_blocks.#.",
     "attn1.q_norm:attn1.norm_q attn1.k_norm:attn1.norm_k attn2.q_norm:attn2.norm_q attn2.k_norm:attn2.norm_k attn1 "
     "attn2 ff scale_shift_table"},
    {Ltx, "", "", "patchify_proj:proj_in adaln_single:time_embed caption_projection proj_out scale_shift_table"},

    {Lumina, "layers.#.", "layers.#.", luminaBlock},
    {Lumina, "noise_refiner.#.", "noise_refiner.#.", luminaBlock},
    {Lumina, "context_refiner.#.", "context_refiner.#.", luminaBlock},
    {Lumina, "t_embedder.mlp.", "time_caption_embed.timestep_embedder.", numberedLinears},
    {Lumina, "final_layer.", "norm_out.", "adaLN_modulation.1:linear_1 linear:linear_2"},
    {Lumina, "", "", "x_embedder cap_embedder:time_caption_embed.caption_embedder"},

    {PixArt, "blocks.#.", "transformer_blocks.#.",
     "attn.qkv:attn1.to_q,attn1.to_k,attn1.to_v attn.proj:attn1.to_out.0 cross_attn.q_linear:attn2.to_q "
     "cross_attn.kv_linear:attn2.to_k,attn2.to_v cross_attn.proj:attn2.to_out.0 scale_shift_table"},
    {PixArt, "blocks.#.mlp.", "transformer_blocks.#.ff.", feedForward},
    {PixArt, "t_embedder.mlp.", "adaln_single.emb.timestep_embedder.", numberedLinears},
    {PixArt, "csize_embedder.mlp.", "adaln_single.emb.resolution_embedder.", numberedLinears},
    {PixArt, "ar_embedder.mlp.", "adaln_single.emb.aspect_ratio_embedder.", numberedLinears},
    {PixArt, "y_embedder.", "caption_projection.", "y_embedding y_proj.fc1:linear_1 y_proj.fc2:linear_2"},
    {PixArt, "final_layer.", "", "linear:proj_out scale_shift_table"},
    {PixArt, "", "", "x_embedder.proj:pos_embed.proj t_block.1:adaln_single.linear"},

    {Sd3, "joint_blocks.#.x_block.", "transformer_blocks.#.",
     "attn.qkv:attn.to_q,attn.to_k,attn.to_v attn.proj:attn.to_out.0 attn.ln_q:attn.norm_q attn.ln_k:attn.norm_k "
     "attn2.qkv:attn2.to_q,attn2.to_k,attn2.to_v attn2.proj:attn2.to_out.0 attn2.ln_q:attn2.norm_q "
     "attn2.ln_k:attn2.norm_k adaLN_modulation.1:norm1.linear"},
    {Sd3, "joint_blocks.#.context_block.", "transformer_blocks.#.",
     "attn.qkv:attn.add_q_proj,attn.add_k_proj,attn.add_v_proj attn.proj:attn.to_add_out attn.ln_q:attn.norm_added_q "
     "attn.ln_k:attn.norm_added_k ~adaLN_modulation.1:norm1_context.linear"},
    {Sd3, "joint_blocks.#.x_block.mlp.", "transformer_blocks.#.ff.", feedForward},
    {Sd3, "joint_blocks.#.context_block.mlp.", "transformer_blocks.#.ff_context.", feedForward},
    {Sd3, "t_embedder.mlp.", "time_text_embed.timestep_embedder.", numberedLinears},
    {Sd3, "y_embedder.mlp.", "time_text_embed.text_embedder.", numberedLinears},
    {Sd3, "final_layer.", "", finalLayer},
    {Sd3, "", "", "context_embedder x_embedder.proj:pos_embed.proj pos_embed:pos_embed.pos_embed"},

    {Wan, "blocks.#.", "blocks.#.", wanBlock},
    {Wan, "vace_blocks.#.", "vace_blocks.#.", wanBlock},
    {Wan, "time_embedding.", "condition_embedder.time_embedder.", numberedLinears},
    {Wan, "text_embedding.", "condition_embedder.text_embedder.", numberedLinears},
    {Wan, "img_emb.", "condition_embedder.image_embedder.",
     "proj.0:norm1 proj.1:ff.net.0.proj proj.3:ff.net.2 proj.4:norm2 emb_pos:pos_embed"},
    {Wan, "", "",
     "patch_embedding vace_patch_embedding time_projection.1:condition_embedder.time_proj head.head:proj_out "
     "head.modulation:scale_shift_table"},

    {ZImage, "layers.#.", "layers.#.", zImageBlock},
    {ZImage, "noise_refiner.#.", "noise_refiner.#.", zImageBlock},
    {ZImage, "context_refiner.#.", "context_refiner.#.", zImageBlock},
    {ZImage, "", "",
     "final_layer:all_final_layer.2-1 x_embedder:all_x_embedder.2-1 cap_embedder t_embedder x_pad_token cap_pad_token"},

    // Wan 2.1's encoder is one list under both names; addWanVae() has the rest.
    {WanVae, "encoder.downsamples.#.", "encoder.down_blocks.#.", wanResnet},
    {WanVae, "encoder.downsamples.#.", "encoder.down_blocks.#.", wanSampler},

    {Clip, "text_model.", "", "embeddings encoder final_layer_norm"},
    {Clip, "", "", "text_projection"},
    {OpenClip, "transformer.resblocks.#.", "encoder.layers.#.",
     "attn.in_proj:self_attn.q_proj,self_attn.k_proj,self_attn.v_proj attn.out_proj:self_attn.out_proj "
     "mlp.c_fc:mlp.fc1 mlp.c_proj:mlp.fc2"},
    {QwenVl, "model.", "model.language_model.", "embed_tokens layers norm"},
    {QwenVl, "", "", "visual:model.visual lm_head"},
    {QwenGguf, "model.layers.#.", "blk.#.",
     "input_layernorm:attn_norm post_attention_layernorm:ffn_norm self_attn.q_proj:attn_q self_attn.k_proj:attn_k "
     "self_attn.v_proj:attn_v self_attn.o_proj:attn_output self_attn.q_norm:attn_q_norm self_attn.k_norm:attn_k_norm "
     "mlp.gate_proj:ffn_gate mlp.up_proj:ffn_up mlp.down_proj:ffn_down"},
    {QwenGguf, "", "", "model.embed_tokens:token_embd model.norm:output_norm lm_head:output visual"},
    {T5Gguf, "encoder.block.#.layer.0.", "enc.blk.#.",
     "SelfAttention.q:attn_q SelfAttention.k:attn_k SelfAttention.v:attn_v SelfAttention.o:attn_o "
     "SelfAttention.relative_attention_bias:attn_rel_b layer_norm:attn_norm"},
    {T5Gguf, "encoder.block.#.layer.1.", "enc.blk.#.",
     "DenseReluDense.wi_0:ffn_gate DenseReluDense.wi_1:ffn_up DenseReluDense.wo:ffn_down layer_norm:ffn_norm"},
    {T5Gguf, "", "", "shared:token_embd encoder.final_layer_norm:enc.output_norm encoder.block"},
});

/// Collects the layers of blocks.
class Layers {
public:
    void add(const std::string& original, const std::string& other, std::string_view entries) {
        for (std::string_view entry : split(entries, " ")) {
            const bool swapsHalves = entry.starts_with('~');
            const std::vector<std::string_view> names = split(entry.substr(swapsHalves ? 1 : 0), ":,");
            SplitLayer& layer = all.emplace_back(original + std::string(names[0]));
            layer.swapsHalves = swapsHalves;
            for (const std::string_view part : std::span(names).subspan(names.size() > 1 ? 1 : 0)) {
                layer.parts.push_back(other + std::string(part));
            }
        }
    }

    std::vector<SplitLayer> all;
};

std::string numbered(std::string_view start, std::string_view number) {
    const std::size_t mark = start.find('#');
    return mark == std::string_view::npos ? std::string(start) : std::string(start).replace(mark, 1, number);
}

int countResnets(std::string_view block, const HasName& has) {
    constexpr int most = 8;
    int count = 0;
    while (count < most && has(fmt::format("{}.resnets.{}.", block, count))) {
        ++count;
    }
    return count;
}

constexpr int mostLevels = 6;

/// Wan 2.1's has one list of layers each way, and Wan 2.2's a list for each level.
void addWanVae(Layers& layers, const HasName& has) {
    const bool hasLevels = has("encoder.down_blocks.0.resnets.");
    const int resnets = countResnets("decoder.up_blocks.0", has);
    layers.add("", "", "conv1:quant_conv conv2:post_quant_conv");
    for (const std::string side : {"encoder.", "decoder."}) {
        layers.add(side, side, "conv1:conv_in head.0:norm_out head.2:conv_out middle.1:mid_block.attentions.0");
        layers.add(side + "middle.0.", side + "mid_block.resnets.0.", wanResnet);
        layers.add(side + "middle.2.", side + "mid_block.resnets.1.", wanResnet);
    }
    for (int level = 0; level < mostLevels; ++level) {
        // The encoder's levels have one resnet less than the decoder's. A sampler follows them.
        const auto addLevel = [&](std::string_view side, std::string_view way, int count) {
            const std::string own = fmt::format("{0}.{1}samples.{2}.{1}samples.", side, way, level);
            const std::string other = fmt::format("{}.{}_blocks.{}.", side, way, level);
            const auto original = [&](int index) {
                return hasLevels ? fmt::format("{}{}.", own, index)
                                 : fmt::format("{}.{}samples.{}.", side, way, level * (count + 1) + index);
            };
            for (int index = 0; index < count; ++index) {
                layers.add(original(index), fmt::format("{}resnets.{}.", other, index), wanResnet);
            }
            layers.add(original(count), fmt::format("{}{}sampler{}.", other, way, hasLevels ? "" : "s.0"), wanSampler);
        };
        addLevel("decoder", "up", resnets);
        addLevel("encoder", "down", resnets - 1);
    }
}

} // namespace

std::vector<SplitLayer> unetLayers(int resnetsPerLevel, const HasName& has) {
    Layers layers;
    layers.add("", "", "input_blocks.0.0:conv_in out.0:conv_norm_out out.2:conv_out");
    layers.add("time_embed.", "time_embedding.", numberedLinears);
    layers.add("label_emb.0.", "add_embedding.", numberedLinears);
    layers.add("middle_block.0.", "mid_block.resnets.0.", unetResnet);
    layers.add("middle_block.1.", "mid_block.attentions.0.", unetAttention);
    layers.add("middle_block.2.", "mid_block.resnets.1.", unetResnet);
    const auto addLayer = [&](const std::string& original, const std::string& block, int index) {
        layers.add(original + "0.", fmt::format("{}resnets.{}.", block, index), unetResnet);
        layers.add(original + "1.", fmt::format("{}attentions.{}.", block, index), unetAttention);
    };
    for (int level = 0; level < mostLevels; ++level) {
        const int first = level * (resnetsPerLevel + 1);
        const int last = first + resnetsPerLevel;
        const std::string down = fmt::format("down_blocks.{}.", level);
        const std::string up = fmt::format("up_blocks.{}.", level);
        for (int index = 0; index <= resnetsPerLevel; ++index) {
            if (index < resnetsPerLevel) {
                addLayer(fmt::format("input_blocks.{}.", first + index + 1), down, index);
            }
            addLayer(fmt::format("output_blocks.{}.", first + index), up, index);
        }
        layers.add(fmt::format("input_blocks.{}.0.", last + 1), down + "downsamplers.0.", "op:conv");
        // It follows the attention, in a level that has one.
        const int place = has(up + "attentions.") ? 2 : 1;
        for (const int each : {place, 3 - place}) {
            layers.add(fmt::format("output_blocks.{}.{}.", last, each), up + "upsamplers.0.", "conv");
        }
    }
    return std::move(layers.all);
}

std::vector<SplitLayer> layersOf(Naming naming, std::string_view number, const HasName& has) {
    if (naming == Unet) {
        return unetLayers(countResnets("down_blocks.0", has), has);
    }
    Layers layers;
    if (naming == WanVae) {
        addWanVae(layers, has);
    }
    for (const Block& block : blocks) {
        if (block.naming == naming) {
            layers.add(numbered(block.original, number), numbered(block.other, number), block.layers);
        }
    }
    return std::move(layers.all);
}

} // namespace ingot::family
