#include "core/family/families.h"

#include "core/family/checked_families.h"
#include "core/family/word_list.h"
#include "core/io/json.h"

#include <array>

namespace ingot::family {
namespace {

constexpr std::string_view everyFamily = "*";
/// Every tensor's name has one.
constexpr std::string_view everyTensor = ".";

struct TraitRow {
    Trait trait;
    std::string_view modelTypes;
    std::string_view pieces; ///< A tensor has the trait if its name contains one of these.
};

constexpr auto traitRows = std::to_array<TraitRow>({
    {Trait::Conv1d, "clvp decision_transformer gpt-sw3 gpt2 imagegpt openai-gpt", ".c_attn. .c_proj. .c_fc. .q_attn."},

    // It cannot split a weight that may have scales, even one that the model lacks. Llama 4 loses its stacked experts.
    {Trait::Unloadable,
     "dinov2 dinov2_with_registers ernie4_5_vl_moe gradium_phonon_tts hrm_text inkling_mm_model llama4_text "
     "molmo2_text "
     "molmo3_text nemo_speechlm qianfan_ocr sapiens2 tipsv2_vision_model unlimited_ocr",
     everyTensor},

    // It takes every `.weight` for a parameter, and these have buffers of that name: mostly frozen batch norms.
    {Trait::Unloadable,
     "conditional_detr d_fine dab-detr deformable_detr deimv2 detr grounding-dino mm-grounding-dino "
     "nemotron3_5_transcribe pp_doclayout_v2 pp_doclayout_v3 pp_doclayout_v4 rt_detr rt_detr_v2 table-transformer",
     everyTensor},

    // From transformers' conversion_mapping.py.
    {Trait::Rebuilt, "bailing_hybrid glm5_next glm5_next_text kimi_linear olmo_hybrid", "_conv1d."},
    {Trait::Rebuilt, "ergo", "feed_forward.gate_kernel feed_forward.shared_"},
    {Trait::Rebuilt, "gte", "attention.qkv_proj. mlp.up_gate_proj."},
    {Trait::Rebuilt, "inkling2 inkling2_loop inkling2_loop_text inkling2_text", "lm_head."},
    {Trait::Rebuilt, "jina_embeddings_v3 kimi_k25 nomic_bert", "Wqkv. wqkv."},
    {Trait::Rebuilt, "lara_mini", "linear_attn.in_proj"},
    {Trait::Rebuilt, "minimax_m3_vl", ".gate_proj. .up_proj."},
    {Trait::Rebuilt, "mistral_large4 mistral_large4_text", "attention.wq. attention.wk."},
    {Trait::Rebuilt, "ovis2_5", "vte."},
    {Trait::Rebuilt, "param2moe sarvam_moe", "query_key_value."},
    {Trait::Rebuilt, "radio", "attn.qkv."},
    {Trait::Rebuilt, "qwen4_exp_text qwen4_moe_text", "ngram_embedding."},
    {Trait::Rebuilt, "step3p7", "moe.gate_proj. moe.up_proj."},

    // Less what the roles cover in every family.
    {Trait::KeptInF32,
     "axk1 axk2 bailing_hybrid beam deepseek_ocr2_text deepseek_v2 deepseek_v3 deepseek_v32 dots1 dots3_note_text "
     "ernie4_5_moe ernie4_5_vl_moe exaone_moe flint glm4_moe glm4_moe_lite glm4v_moe_text glm5_next_text glm_moe_dsa "
     "hy_v3 hy_v4 hy_v4_vl_text inkling2_loop_text inkling2_text kimi_linear mimo_v2_flash minicpm5_moe "
     "mistral_large4_text muse_spark_text nemotron_h param2moe sarvam_moe solar_open unlimited_ocr_text",
     "gate.weight"},
    {Trait::KeptInF32, "apertus1p5", "audio_tokenizer vision_tokenizer"},
    {Trait::KeptInF32, "bailing_hybrid glm5_next_text", "conv1d"},
    {Trait::KeptInF32, "cohere_asr_v2", "alignment_head"},
    {Trait::KeptInF32, "deepseek_v4", "hc_ norm position_bias .ape attn_sink"},
    {Trait::KeptInF32, "ergo", "_residual. tok_embeddings gate_kernel norm"},
    {Trait::KeptInF32, "esmfold2", "boundaries distogram_head norm"},
    {Trait::KeptInF32, "deepseek_v4 flint hy_v4 hy_v4_vl_text openai_privacy_filter", "sink softmax_offset"},
    {Trait::KeptInF32, "glm5_next_text", "hc_ _hc."},
    {Trait::KeptInF32, "gradium_phonon_tts pocket_tts", "latent_mean latent_std"},
    {Trait::KeptInF32, "granite_speech5_ctc", "conv.norm"},
    {Trait::KeptInF32, "hunyuan_v1_moe", "gate.wg."},
    {Trait::KeptInF32, "hy_v4 hy_v4_vl_text", "base fn scale k_norm lm_head weights_proj"},
    {Trait::KeptInF32, "inkling_text", "sconv gate.global_scale"},
    {Trait::KeptInF32, "inkling2_loop_text inkling2_text", "attention_input final_input mlp_input _convolution sconv"},
    {Trait::KeptInF32, "inkling2_loop_text", "forget_gate_proj message_gate_proj message_input"},
    {Trait::KeptInF32, "kyutai_speech_to_text", "codec_model"},
    {Trait::KeptInF32, "muse_spark_text", "residual_gate"},
    {Trait::KeptInF32, "nemotron3_5_transcribe", "audio_tower multi_modal_projector"},
    {Trait::KeptInF32, "reformer", "position_embeddings.weights"},
    {Trait::KeptInF32, "slanext", "structure_attention_cell structure_generator"},

    {Trait::KeptInF32, "voxtral voxtral_encoder", "embed_positions"},

    {Trait::PlainInVllm, everyFamily, "indexer.wk. indexer.weights_proj. eh_proj. res_proj. mtp_linear_proj."},
    {Trait::PlainInVllm, everyFamily, "qformer."},
    {Trait::PlainInVllm, "audioflamingo3 qwen2_audio qwen3_omni_moe_thinker", "audio_tower."},
    {Trait::PlainInVllm, "granite_speech granite_speech_plus", ".attn.to_ .ff1. .ff2."},
    {Trait::PlainInVllm, "internvl", "vision_tower."},
    {Trait::PlainInVllm, "jamba", ".mamba."},
    {Trait::PlainInVllm, "minicpm_ocr minicpmv4_6 minicpmv4_7", "merger."},
    {Trait::OnlyRowFp8, "bloom", "query_key_value."},
    {Trait::NamelessInVllm, "falcon_h1 minicpm3 zaya", everyTensor},
    {Trait::FailsInF16, "deepseek_v4 gemma2 gemma3 gemma3_text glm4 shieldgemma2", everyTensor},
    {Trait::NeedsF32, "fnet mra reformer xlnet", everyTensor},

    {Trait::WithoutBias, "gemma gemma2 gemma3_text llama mistral mixtral phi3 qwen3 qwen3_moe", everyTensor},
    {Trait::WithoutBias, "qwen2 qwen2_moe", ".o_proj. .mlp."},
});

struct RenameRow {
    std::string_view modelTypes;
    std::string_view piece;
    std::string_view inVllm;
};

constexpr auto renameRows = std::to_array<RenameRow>({
    {"glm4v glm4v_moe glm46v glm_ocr", ".attn.qkv", ".attn.qkv_proj"},
    {"bert camembert roberta xlm-roberta", ".attention.self.", ".attention.output."},
    {"ergo", ".shared_down_proj", ".shared_expert.down_proj"},
    {"ergo", ".shared_up_proj", ".shared_expert.up_proj"},
    {"granitemoehybrid", ".mamba.", ".mixer."},
});

} // namespace

Family::Family(const Json& config) : modelType_(textOf(config, "model_type")) {
    // generate() calls the encoder by itself.
    mixesSchemes_ = member(config, "is_encoder_decoder") != true;
    add(config, 0);
    if (member(config, "attention_bias") == true || member(config, "mlp_bias") == true ||
        config.contains("text_config")) {
        std::erase_if(pieces_, [](const auto& row) { return row.first == Trait::WithoutBias; });
    }
}

void Family::add(const Json& config, int depth) {
    const std::string type = textOf(config, "model_type");
    mixesSchemes_ = mixesSchemes_ && !isListed(type, singleSchemeFamilies);
    for (const TraitRow& row : traitRows) {
        if (!type.empty() && (isListed(type, row.modelTypes) || row.modelTypes == everyFamily)) {
            pieces_.emplace_back(row.trait, row.pieces);
        }
    }
    for (const RenameRow& row : renameRows) {
        if (isListed(type, row.modelTypes)) {
            renames_.emplace_back(row.piece, row.inVllm);
        }
    }
    constexpr int deepest = 3;
    for (auto inner = config.begin(); config.is_object() && depth < deepest && inner != config.end(); ++inner) {
        if (inner->is_object()) {
            add(*inner, depth + 1);
        }
    }
}

bool Family::isChecked() const {
    return isListed(modelType_, checkedFamilies);
}

bool Family::has(Trait trait) const {
    return std::ranges::any_of(pieces_, [&](const auto& row) { return row.first == trait; });
}

bool Family::has(Trait trait, std::string_view tensorName) const {
    return std::ranges::any_of(pieces_,
                               [&](const auto& row) { return row.first == trait && hasAny(tensorName, row.second); });
}

std::string Family::vllmNameOf(std::string_view layer) const {
    for (const auto& [piece, inVllm] : renames_) {
        if (const std::size_t at = layer.find(piece); at != std::string_view::npos) {
            return std::string(layer).replace(at, piece.size(), inVllm);
        }
    }
    return "";
}

} // namespace ingot::family
