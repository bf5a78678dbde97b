#include "core/family/image_models.h"

#include "core/family/word_list.h"
#include "core/model/folder.h"

#include <array>

namespace ingot::family {
namespace {

constexpr std::string_view unetEnds = "input_blocks.0.0. out.2.";

constexpr ImageModel auraFlow{
    .title = "AuraFlow", .architecture = "aura", .ends = "init_x_linear modf. cond_seq_linear final_linear"};
constexpr ImageModel chroma{.title = "Chroma", .architecture = "flux", .ends = "distilled_guidance_layer."};
constexpr ImageModel cosmos{.title = "Cosmos", .architecture = "cosmos", .inF32 = "pos_embedder"};
constexpr ImageModel flux{.title = "Flux", .architecture = "flux"};
constexpr ImageModel flux2{.title = "Flux.2", .architecture = "flux", .ends = "_stream_modulation"};
constexpr ImageModel hiDream{.title = "HiDream", .architecture = "hidream", .inF32 = ".ff_i.gate."};
constexpr ImageModel hunyuan3d{.title = "Hunyuan3D", .ends = "latent_in. cond_in."};
constexpr ImageModel hunyuanVideo{.title = "HunyuanVideo", .architecture = "hyvid", .ends = "vision_in. byt5_in."};
constexpr ImageModel ltx{.title = "LTX-Video", .architecture = "ltxv", .ends = "proj_out."};
constexpr ImageModel lumina{.title = "Lumina 2", .architecture = "lumina2", .ends = "_refiner."};
constexpr ImageModel pixArt{.title = "PixArt", .ends = "t_block."};
constexpr ImageModel qwenImage{.title = "Qwen-Image", .architecture = "qwen_image", .ends = "norm_out."};
constexpr ImageModel sd1{
    .title = "Stable Diffusion", .architecture = "sd1", .ends = unetEnds, .isMostlyConvolutions = true};
constexpr ImageModel sd3{.title = "SD3", .architecture = "sd3"};
constexpr ImageModel sdxl{.title = "SDXL", .architecture = "sdxl", .ends = unetEnds};
constexpr ImageModel wan{.title = "Wan", .architecture = "wan", .ends = "head.", .inF32 = "motion_encoder."};
constexpr ImageModel zImage{.title = "Z-Image", .architecture = "lumina2", .ends = "_refiner."};

constexpr ImageModel bert{"BERT or DINOv2", Stage::Other, Takes::PlainFp8};
constexpr ImageModel clipVision{"CLIP vision", Stage::Other, Takes::PlainFp8};
constexpr ImageModel controlNet{"ControlNet", Stage::Other, Takes::PlainFp8};
constexpr ImageModel styleModel{"Redux", Stage::Other, Takes::Floats};
constexpr ImageModel vae{"VAE", Stage::Vae, Takes::Floats};

constexpr ImageModel clip{"CLIP", Stage::TextEncoder, Takes::PlainFp8};
constexpr ImageModel gemma{.title = "Gemma", .stage = Stage::TextEncoder, .holdsTokenizer = true};
constexpr ImageModel qwen2{"Qwen2.5", Stage::TextEncoder, Takes::Scales, "qwen2vl", Naming::QwenGguf, "visual."};
constexpr ImageModel qwen3{"Qwen3", Stage::TextEncoder, Takes::Scales, "qwen3", Naming::QwenGguf};
constexpr ImageModel qwen3Vl{"Qwen3-VL", Stage::TextEncoder, Takes::Scales, "qwen3vl", Naming::None, "visual."};
constexpr ImageModel t5{"T5", Stage::TextEncoder, Takes::PlainFp8, "t5encoder", Naming::T5Gguf, "", "attn_rel_b"};
constexpr ImageModel t5Xxl{"T5-XXL", Stage::TextEncoder, Takes::Scales, "t5encoder", Naming::T5Gguf, "", "attn_rel_b"};
constexpr ImageModel umt5{"UMT5", Stage::TextEncoder, Takes::Scales, "t5encoder", Naming::T5Gguf,
                          "",     "attn_rel_b",       false,         true};

struct MarkerRow {
    const ImageModel* model;
    Naming naming;
    std::string_view anyOf;  ///< How the name of some tensor starts.
    std::string_view also;   ///< The same of another, if not empty.
    std::string_view unless; ///< The same of none.
};

using enum Naming;

/// The first row that matches says what the model is.
constexpr auto markerRows = std::to_array<MarkerRow>({
    {&controlNet, None, "control_model. controlnet_ zero_convs. input_hint_block."},
    {&vae, WanVae, "decoder.mid_block.resnets.0.norm1.gamma", "decoder.conv_in.weight"},
    {&vae, Unknown, "latents_mean", "decoder.conv_in.conv."},
    {&vae, None, "decoder.conv_in. decoder.conv1. decoder.mid decoder.up post_quant_conv."},
    {&clip, Clip, "encoder.layers.0.mlp.fc1.", "embeddings.token_embedding."},
    {&clip, None, "text_model.encoder.layers. transformer.resblocks."},
    {&clipVision, None, "encoder.layers.0.mlp.fc1. visual.transformer.resblocks."},
    {&clipVision, None, "vision_model.encoder.layers.", "", "model.layers. language_model."},
    {&bert, None, "encoder.layer.0. bert.encoder.layer.0."},
    {&styleModel, None, "redux_down. style_embedding"},

    {&hunyuanVideo, None, "txt_in.individual_token_refiner."},
    {&hunyuan3d, None, "latent_in.", "double_blocks."},
    {&chroma, None, "distilled_guidance_layer.", "double_blocks."},
    {&flux2, None, "double_stream_modulation_img.lin."},
    {&flux, None, "double_blocks. single_blocks."},
    {&sd3, None, "joint_blocks."},
    {&auraFlow, None, "double_layers."},
    {&hiDream, None, "double_stream_blocks."},
    {&cosmos, None, "blocks.0.mlp.layer1. blocks.block0."},
    {&ltx, None, "patchify_proj. adaln_single.", "transformer_blocks.", "pos_embed.proj."},
    {&wan, None, "head.modulation blocks.0.self_attn.norm_q."},
    {&zImage, ZImage, "noise_refiner.0.attention.norm_k."},
    {&zImage, None, "cap_pad_token"},
    {&lumina, None, "cap_embedder.1."},
    {&qwenImage, None, "transformer_blocks.0.img_mod."},
    {&pixArt, None, "t_block.1."},
    {&sdxl, None, "input_blocks.", "label_emb.0.0."},
    {&sd1, None, "input_blocks."},

    {&hunyuanVideo, HunyuanVideo, "context_embedder.token_refiner."},
    {&auraFlow, AuraFlow, "joint_transformer_blocks."},
    {&chroma, Flux, "distilled_guidance_layer."},
    {&flux2, Flux, "double_stream_modulation_img.linear."},
    {&flux, Flux, "single_transformer_blocks."},
    {&flux, Flux, "transformer_blocks.0.norm1_context.", "x_embedder.weight"},
    {&sd3, Sd3, "transformer_blocks.0.attn.add_q_proj.", "pos_embed.proj."},
    {&pixArt, PixArt, "adaln_single.emb.timestep_embedder.", "pos_embed.proj."},
    {&lumina, Lumina, "time_caption_embed.caption_embedder.", "", "ref_image_refiner."},
    {&wan, Wan, "condition_embedder.time_embedder."},
    {&ltx, Ltx, "time_embed.emb.timestep_embedder.", "proj_in."},
    {&cosmos, Cosmos, "time_embed.t_embedder."},
    {&sdxl, Unet, "down_blocks.", "add_embedding."},
    {&sd1, Unet, "down_blocks."},

    {&umt5, None, "encoder.block.1.layer.0.SelfAttention.relative_attention_bias."},
    {&umt5, T5Gguf, "enc.blk.1.attn_rel_b."},
    {&t5, None, "encoder.block."},
    {&t5, T5Gguf, "enc.blk."},
    {&gemma, None, "model.layers.0.post_feedforward_layernorm.", "", "model.layers.0.layer_scalar"},
    {&qwen3Vl, None, "model.visual.deepstack_merger_list. visual.deepstack_merger_list."},
    {&qwen3, None, "model.layers.0.self_attn.q_norm.", "model.layers.0.mlp.up_proj.", "model.layers.0.layer_scalar"},
    {&qwen3, QwenGguf, "blk.0.attn_q_norm.", "blk.0.ffn_up.", "blk.0.post_ffw_norm."},
    {&qwen2, None, "model.layers.0.self_attn.k_proj.bias", "model.layers.0.mlp.up_proj."},
    {&qwen2, QwenVl, "model.language_model.layers.0.self_attn.k_proj.bias", "model.visual."},
    {&qwen2, QwenGguf, "blk.0.attn_k.bias", "blk.0.ffn_up."},
});

/// Where an all-in-one checkpoint keeps its parts, besides those under "text_encoders.NAME.transformer.".
constexpr auto partPrefixes = std::to_array<std::array<std::string_view, 2>>({
    {"denoiser", "model.diffusion_model."},
    {"denoiser", "net."},
    {"denoiser", "model."},
    {"clip_l", "cond_stage_model.transformer."},
    {"clip_l", "conditioner.embedders.0.transformer."},
    {"clip_h", "cond_stage_model.model."},
    {"clip_g", "conditioner.embedders.1.model."},
    {"text_encoder", "conditioner.embedders.0.model."},
    {"vae", "first_stage_model."},
    {"vae", "vae."},
});

/// A checkpoint's tensors, sorted by name.
class Names {
public:
    explicit Names(const Checkpoint& checkpoint) {
        for (const Tensor& tensor : checkpoint.tensors) {
            if (tensor.notes().leftOut.empty()) {
                tensors_.push_back(&tensor);
            }
        }
        std::ranges::sort(tensors_, {}, &Tensor::name);
    }

    /// Those whose names start so.
    [[nodiscard]] std::span<const Tensor* const> under(const std::string& start) const {
        return std::ranges::equal_range(tensors_, std::string_view(start), {}, [&](const Tensor* tensor) {
            return std::string_view(tensor->name).substr(0, start.size());
        });
    }

    [[nodiscard]] ImagePart recognize(std::string name, const std::string& prefix) const {
        const auto hasOne = [&](std::string_view starts) {
            return anyWord(starts, [&](std::string_view start) { return !under(prefix + std::string(start)).empty(); });
        };
        for (const MarkerRow& row : under(prefix).empty() ? std::span<const MarkerRow>() : markerRows) {
            if (hasOne(row.anyOf) && (row.also.empty() || hasOne(row.also)) && !hasOne(row.unless)) {
                return {std::move(name), prefix, row.model == &t5 && isT5Xxl(prefix) ? &t5Xxl : row.model, row.naming};
            }
        }
        return {std::move(name), prefix};
    }

private:
    /// ComfyUI tells T5's sizes apart by one layer's rows.
    [[nodiscard]] bool isT5Xxl(const std::string& prefix) const {
        const std::string layer = prefix + "encoder.block.23.layer.1.DenseReluDense.";
        const auto isWide = [&](const std::string& name) {
            return std::ranges::any_of(under(name), [](const Tensor* tensor) {
                return tensor->shape.size() == 2 && tensor->shape[0] == 10240;
            });
        };
        return !under(layer + "wi.weight").empty() || isWide(layer + "wi_1.weight") ||
               isWide(prefix + "enc.blk.23.ffn_up.weight");
    }

    std::vector<const Tensor*> tensors_;
};

std::vector<ImagePart> componentsOf(const ModelFolder& folder, const Names& names) {
    std::vector<ImagePart> parts;
    for (const Component& component : folder.components) {
        std::string name = component.prefix.substr(0, component.prefix.size() - 1);
        if (name == "unet" || name == "transformer" || name == "transformer_2") {
            name = name.ends_with("_2") ? "denoiser_2" : "denoiser";
        }
        if (name != "safety_checker" && !name.empty()) {
            parts.push_back(names.recognize(std::move(name), component.prefix));
        }
    }
    std::ranges::stable_partition(parts, [](const ImagePart& part) { return part.name.starts_with("denoiser"); });
    return std::ranges::count(parts, nullptr, &ImagePart::model) == std::ssize(parts) ? std::vector<ImagePart>()
                                                                                      : parts;
}

std::vector<ImagePart> partsOfFile(const Names& names) {
    // A training checkpoint has its weights one level down, until they are taken.
    const std::string root = names.under("state_dict.").empty() ? "" : "state_dict.";
    std::vector<ImagePart> parts;
    const auto add = [&](std::string_view name, const std::string& prefix) {
        if (std::ranges::count(parts, name, &ImagePart::name) == 0) {
            ImagePart part = names.recognize(std::string(name), prefix);
            if (name == "denoiser" ? part.is(Stage::Denoiser) : !names.under(prefix).empty()) {
                parts.push_back(std::move(part));
            }
        }
    };
    for (const auto& [name, prefix] : partPrefixes) {
        add(name, root + std::string(prefix));
    }
    const std::string encoders = root + "text_encoders.";
    for (const Tensor* tensor : names.under(encoders)) {
        const std::string name =
            tensor->name.substr(encoders.size(), tensor->name.find('.', encoders.size()) - encoders.size());
        add(name, encoders + name + ".transformer.");
    }
    if (!parts.empty() && parts.front().is(Stage::Denoiser)) {
        return parts;
    }
    constexpr std::array stageNames{"denoiser", "text_encoder", "vae", "model"};
    ImagePart lone = names.recognize("", root);
    lone.name = lone.model ? stageNames[static_cast<std::size_t>(lone.model->stage)] : "";
    return lone.model ? std::vector{lone} : std::vector<ImagePart>();
}

} // namespace

bool isPipeline(const Checkpoint& checkpoint) {
    return checkpoint.folder &&
           !std::ranges::all_of(checkpoint.folder->components, &std::string::empty, &Component::prefix);
}

std::vector<ImagePart> imagePartsOf(const Checkpoint& checkpoint) {
    // No pipeline comes near this, and a larger model need not be sorted. An adapter has its model's names.
    constexpr std::size_t mostTensors = 20'000;
    if (checkpoint.tensors.size() > mostTensors || std::ranges::any_of(checkpoint.tensors, [](const Tensor& tensor) {
            return hasAny(tensor.name, "lora_ lora.");
        })) {
        return {};
    }
    const Names names(checkpoint);
    return isPipeline(checkpoint) ? componentsOf(*checkpoint.folder, names) : partsOfFile(names);
}

std::optional<ImagePart> denoiserOf(const Checkpoint& checkpoint) {
    std::vector<ImagePart> parts = imagePartsOf(checkpoint);
    return !parts.empty() && parts.front().is(Stage::Denoiser) ? std::optional(std::move(parts.front())) : std::nullopt;
}

bool isUnusedInGguf(std::string_view name, const ImageModel& model) {
    const auto starts = [&](std::string_view start) { return name.starts_with(start); };
    return name.ends_with("_extra_state") || anyWord("accum_ scaled_fp8 logit_scale", starts) ||
           (model.inGguf == T5Gguf && anyWord("decoder. lm_head. encoder.embed_tokens.", starts));
}

} // namespace ingot::family
