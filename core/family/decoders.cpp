#include "core/family/decoders.h"

#include "core/family/word_list.h"

#include <algorithm>

namespace ingot {
namespace {

using Names = std::vector<NameRow>;

Names operator+(Names first, const Names& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

std::vector<DecoderFamily> makeFamilies() {
    using enum Change;
    // clang-format off
    const Names attention{
        {"input_layernorm", "attn_norm"}, {"self_attn.q_proj", "attn_q"}, {"self_attn.k_proj", "attn_k"},
        {"self_attn.v_proj", "attn_v"}, {"self_attn.o_proj", "attn_output"}};
    const Names ropePairs{{"self_attn.q_proj", "attn_q", RopePairs}, {"self_attn.k_proj", "attn_k", RopePairs}};
    const Names headNorms{{"self_attn.q_norm", "attn_q_norm"}, {"self_attn.k_norm", "attn_k_norm"}};
    const Names mlpNorm{{"post_attention_layernorm", "ffn_norm"}};
    const Names mlpNormAsPost{{"post_attention_layernorm", "post_attention_norm"}};
    const Names gemmaNorms = mlpNormAsPost + Names{
        {"pre_feedforward_layernorm", "ffn_norm"}, {"post_feedforward_layernorm", "post_ffw_norm"}};
    const Names mlp{{"mlp.gate_proj", "ffn_gate"}, {"mlp.up_proj", "ffn_up"}, {"mlp.down_proj", "ffn_down"}};
    const Names router{{"mlp.gate", "ffn_gate_inp"}};
    const Names experts{
        {"mlp.experts.#.gate_proj", "ffn_gate_exps"}, {"mlp.experts.#.up_proj", "ffn_up_exps"},
        {"mlp.experts.#.down_proj", "ffn_down_exps"}};
    const Names stackedExperts{
        {"mlp.experts.gate_up_proj", "ffn_gate_exps.weight", SplitHalves, "ffn_up_exps.weight"},
        {"mlp.experts.down_proj", "ffn_down_exps.weight"}};
    const Names sharedExpert{
        {"mlp.shared_expert.gate_proj", "ffn_gate_shexp"}, {"mlp.shared_expert.up_proj", "ffn_up_shexp"},
        {"mlp.shared_expert.down_proj", "ffn_down_shexp"}, {"mlp.shared_expert_gate", "ffn_gate_inp_shexp", Flatten}};
    const Names mixtralExperts{
        {"block_sparse_moe.gate", "ffn_gate_inp"}, {"block_sparse_moe.experts.#.w1", "ffn_gate_exps"},
        {"block_sparse_moe.experts.#.w3", "ffn_up_exps"}, {"block_sparse_moe.experts.#.w2", "ffn_down_exps"}};
    const Names linearAttention{
        {"linear_attn.in_proj_qkv", "attn_qkv", ValueHeadRows}, {"linear_attn.in_proj_z", "attn_gate", ValueHeadRows},
        {"linear_attn.in_proj_a", "ssm_alpha", ValueHeadScalars}, {"linear_attn.in_proj_b", "ssm_beta", ValueHeadScalars},
        {"linear_attn.conv1d", "ssm_conv1d", ValueHeadRows}, {"linear_attn.dt_bias", "ssm_dt.bias", ValueHeadScalars},
        {"linear_attn.A_log", "ssm_a", DecayRates}, {"linear_attn.norm", "ssm_norm"},
        {"linear_attn.out_proj", "ssm_out", ValueHeadColumns}};
    const Names qwen35 = attention + headNorms + mlpNormAsPost + linearAttention;
    constexpr std::string_view qwen35Defaults = R"({"head_dim": 256, "partial_rotary_factor": 0.25,
        "mrope_section": [11, 11, 10], "full_attention_interval": 4, "norm_topk_prob": true})";
    constexpr std::string_view gemmaFixed = R"({"hidden_activation": ["gelu_pytorch_tanh", "gelu_new"],
        "use_bidirectional_attention": [null, false, "vision"]})";

    return {
        {.modelTypes = {"llama", "mistral"}, .architecture = "llama", .hubClass = "LlamaForCausalLM",
         .layerNames = ropePairs + attention + mlpNorm + mlp, .ropesAsTensors = {"llama3", "longrope"}, .alwaysSliding = {"mistral"},
         .hasBackwardPass = true},
        {.modelTypes = {"mixtral"}, .architecture = "llama", .hubClass = "MixtralForCausalLM",
         .layerNames = ropePairs + attention + mlpNorm + mixtralExperts + router + stackedExperts,
         .defaults = R"({"rope_theta": 1e6, "rms_norm_eps": 1e-5, "num_experts_per_tok": 2, "norm_topk_prob": true})",
         .ropesAsTensors = {"llama3", "longrope"}, .alwaysSliding = {"mixtral"}, .hasBackwardPass = true},
        {.modelTypes = {"smollm3"}, .architecture = "smollm3", .hubClass = "SmolLM3ForCausalLM",
         .layerNames = ropePairs + attention + mlpNorm + mlp,
         .defaults = R"({"rope_theta": 2e6, "num_key_value_heads": 4, "tie_word_embeddings": true})",
         .fixed = R"({"hidden_act": ["silu"], "use_sliding_window": [false], "no_rope_layer_interval": [4],
             "attention_bias": [false], "mlp_bias": [false]})",
         .noRopeEvery = 4, .hasBackwardPass = true},
        {.modelTypes = {"qwen2"}, .architecture = "qwen2", .hubClass = "Qwen2ForCausalLM",
         .layerNames = attention + mlpNorm + mlp,
         .fixed = R"({"hidden_act": ["silu"], "use_sliding_window": [false]})", .hasBackwardPass = true},
        {.modelTypes = {"qwen2_moe"}, .architecture = "qwen2moe", .hubClass = "Qwen2MoeForCausalLM",
         .layerNames = attention + mlpNorm + router + experts + stackedExperts + sharedExpert,
         .fixed = R"({"hidden_act": ["silu"], "use_sliding_window": [false], "norm_topk_prob": [false],
             "decoder_sparse_step": [1], "mlp_only_layers": [[]]})",
         .needsOutput = true, .hasBackwardPass = true},
        {.modelTypes = {"qwen3"}, .architecture = "qwen3", .hubClass = "Qwen3ForCausalLM",
         .layerNames = attention + headNorms + mlpNorm + mlp, .defaults = R"({"head_dim": 128})",
         .fixed = R"({"hidden_act": ["silu"], "use_sliding_window": [false], "attention_bias": [false]})", .hasBackwardPass = true},
        {.modelTypes = {"qwen3_moe"}, .architecture = "qwen3moe", .hubClass = "Qwen3MoeForCausalLM",
         .layerNames = attention + headNorms + mlpNorm + router + experts + stackedExperts,
         .defaults = R"({"norm_topk_prob": false})",
         .fixed = R"({"hidden_act": ["silu"], "use_sliding_window": [false], "attention_bias": [false],
             "norm_topk_prob": [true], "decoder_sparse_step": [1], "mlp_only_layers": [[]]})",
         .hasBackwardPass = true},
        {.modelTypes = {"qwen3_5_text", "qwen3_5"}, .architecture = "qwen35", .hubClass = "Qwen3_5ForCausalLM",
         .layerNames = qwen35 + mlp, .defaults = qwen35Defaults, .normsAddOne = true, .gatesAttention = true},
        {.modelTypes = {"qwen3_5_moe_text", "qwen3_5_moe"}, .architecture = "qwen35moe",
         .hubClass = "Qwen3_5MoeForCausalLM", .layerNames = qwen35 + router + stackedExperts + experts + sharedExpert,
         .defaults = qwen35Defaults, .normsAddOne = true, .gatesAttention = true},
        {.modelTypes = {"gemma2"}, .architecture = "gemma2", .hubClass = "Gemma2ForCausalLM",
         .layerNames = attention + gemmaNorms + mlp,
         .defaults = R"({"head_dim": 256, "query_pre_attn_scalar": 256, "sliding_window": 4096,
             "attn_logit_softcapping": 50, "final_logit_softcapping": 30, "tie_word_embeddings": true})",
         .fixed = gemmaFixed, .normsAddOne = true, .isAlwaysTied = true, .isGemma = true, .fullAttentionEvery = 2,
         .widthScaledAtLayers = 46, .hasBackwardPass = true},
        {.modelTypes = {"gemma3_text", "gemma3"}, .architecture = "gemma3", .hubClass = "Gemma3ForCausalLM",
         .layerNames = attention + headNorms + gemmaNorms + mlp,
         .defaults = R"({"vocab_size": 262208, "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
             "query_pre_attn_scalar": 256, "sliding_window": 4096, "rope_theta": 1e6, "rope_local_base_freq": 1e4,
             "max_position_embeddings": 131072, "tie_word_embeddings": true})",
         .fixed = R"({"hidden_activation": ["gelu_pytorch_tanh", "gelu_new"], "use_bidirectional_attention": [false],
             "attn_logit_softcapping": [null]})",
         .normsAddOne = true, .isGemma = true, .fullAttentionEvery = 6, .widthScaledAtLayers = 62, .hasBackwardPass = true},
        {.modelTypes = {"gemma4_text", "gemma4"}, .architecture = "gemma4", .hubClass = "Gemma4ForCausalLM",
         .layerNames = attention + headNorms + gemmaNorms + mlp + Names{
             {"layer_scalar", "layer_output_scale.weight"}, {"per_layer_input_gate", "inp_gate"},
             {"per_layer_projection", "proj"}, {"post_per_layer_input_norm", "post_norm"},
             {"router.proj", "ffn_gate_inp"}, {"router.scale", "ffn_gate_inp.scale"},
             {"router.per_expert_scale", "ffn_down_exps.scale"}, {"experts.gate_up_proj", "ffn_gate_up_exps.weight"},
             {"experts.down_proj", "ffn_down_exps.weight"}, {"pre_feedforward_layernorm_2", "pre_ffw_norm_2"},
             {"post_feedforward_layernorm_1", "post_ffw_norm_1"}, {"post_feedforward_layernorm_2", "post_ffw_norm_2"}},
         .defaults = R"({"head_dim": 256, "global_head_dim": 512, "sliding_window": 512, "rope_theta": 1e6,
             "rope_local_base_freq": 1e4, "num_kv_shared_layers": 0, "hidden_size_per_layer_input": 256,
             "tie_word_embeddings": true, "rope_scaling": {"rope_type": "proportional"}, "partial_rotary_factor": 0.25,
             "query_pre_attn_scalar": 1, "norm_topk_prob": true})",
         .fixed = gemmaFixed,
         .modelNames = {{"embed_tokens", "token_embd"}, {"norm", "output_norm"}, {"lm_head", "output"},
             {"embed_tokens_per_layer", "per_layer_token_embd"}, {"per_layer_model_projection", "per_layer_model_proj"},
             {"per_layer_projection_norm", "per_layer_proj_norm"}},
         .normsValues = true, .ropesAsTensors = {"proportional"}, .ranksMerges = true, .hasLayersOfTwoSizes = true,
         .isGemma = true, .fullAttentionEvery = 6},
        {.modelTypes = {"phi3"}, .architecture = "phi3", .hubClass = "Phi3ForCausalLM",
         .layerNames = {{"input_layernorm", "attn_norm"}, {"self_attn.qkv_proj", "attn_qkv"},
             {"self_attn.o_proj", "attn_output"}, {"post_attention_layernorm", "ffn_norm"},
             {"mlp.gate_up_proj", "ffn_up"}, {"mlp.down_proj", "ffn_down"}},
         .defaults = R"({"rms_norm_eps": 1e-5, "original_max_position_embeddings": 4096})",
         .ropesAsTensors = {"longrope"}, .needsWindowKey = true, .alwaysSliding = {"phi3"}, .hasBackwardPass = true},
        {.modelTypes = {"gpt_oss"}, .architecture = "gpt-oss", .hubClass = "GptOssForCausalLM",
         .layerNames = attention + mlpNormAsPost + Names{
             {"self_attn.sinks", "attn_sinks.weight"}, {"mlp.router", "ffn_gate_inp"},
             {"mlp.experts.gate_up_proj", "ffn_gate_exps.weight", SplitAlternate, "ffn_up_exps.weight"},
             {"mlp.experts.gate_up_proj_bias", "ffn_gate_exps.bias", SplitAlternate, "ffn_up_exps.bias"},
             {"mlp.experts.down_proj", "ffn_down_exps.weight", Transpose},
             {"mlp.experts.down_proj_bias", "ffn_down_exps.bias"}},
         .defaults = R"({"head_dim": 64, "rms_norm_eps": 1e-5, "rope_theta": 150000, "sliding_window": 128,
             "norm_topk_prob": true})",
         .fixed = R"({"swiglu_limit": [7.0], "attention_bias": [true]})", .needsOutput = true,
         .clampsActivation = true, .fullAttentionEvery = 2},
        {.modelTypes = {"gpt2"}, .architecture = "gpt2", .hubClass = "GPT2LMHeadModel",
         .layerNames = {{"ln_1", "attn_norm"}, {"attn.c_attn", "attn_qkv", Transpose},
             {"attn.c_proj", "attn_output", Transpose}, {"ln_2", "ffn_norm"}, {"mlp.c_fc", "ffn_up", Transpose},
             {"mlp.c_proj", "ffn_down", Transpose}},
         .defaults = R"({"layer_norm_eps": 1e-5, "tie_word_embeddings": true})",
         .fixed = R"({"activation_function": ["gelu_new", "gelu_pytorch_tanh"], "scale_attn_weights": [true],
             "scale_attn_by_inverse_layer_idx": [false], "add_cross_attention": [false]})",
         .modelNames = {{"wte", "token_embd"}, {"wpe", "position_embd"}, {"ln_f", "output_norm"}, {"lm_head", "output"}},
         .prefix = "transformer.", .layers = "h.", .hasLayerNorm = true},
        {.modelTypes = {"bert"}, .architecture = "bert", .hubClass = "BertModel",
         .layerNames = {{"attention.self.query", "attn_q"}, {"attention.self.key", "attn_k"},
             {"attention.self.value", "attn_v"}, {"attention.output.dense", "attn_output"},
             {"attention.output.LayerNorm", "attn_output_norm"}, {"intermediate.dense", "ffn_up"},
             {"output.dense", "ffn_down"}, {"output.LayerNorm", "layer_output_norm"}},
         .defaults = R"({"layer_norm_eps": 1e-12, "type_vocab_size": 2})",
         .fixed = R"({"hidden_act": ["gelu"], "position_embedding_type": ["absolute"], "is_decoder": [false]})",
         .modelNames = {{"embeddings.word_embeddings", "token_embd"}, {"embeddings.position_embeddings", "position_embd"},
             {"embeddings.token_type_embeddings", "token_types"}, {"embeddings.LayerNorm", "token_embd_norm"}},
         .prefix = "", .layers = "encoder.layer.", .isEncoder = true, .hasLayerNorm = true},
    };
    // clang-format on
}

} // namespace

std::span<const DecoderFamily> decoderFamilies() {
    static const std::vector<DecoderFamily> families = makeFamilies();
    return families;
}

bool staysF32(std::string_view ggufName, std::span<const std::uint64_t> shape) {
    // One of a layer's experts has its number after a slash.
    const std::string_view name = ggufName.substr(0, ggufName.find('/'));
    return shape.size() < 2 || !name.ends_with("weight") ||
           family::hasAny(name, "_norm.weight ffn_gate_inp. ssm_conv1d shortconv.conv position_embd token_types "
                                "time_mix_first. time_mix_lerp_fused. time_mix_decay_w");
}

bool isSparedByMixes(std::string_view ggufName) {
    return family::hasAny(ggufName, "per_layer_model_proj altup laurel attn_rel_b. sam.pos_embd sam.neck. sam.net_ "
                                    ".rel_pos .patch_embd .patch_merger mix_w0. mix_w1. mix_w2. mix_v0. mix_v1. "
                                    "mix_v2. mix_a0. mix_a1. mix_a2. mix_g1. mix_g2.");
}

const DecoderFamily* familyOfModelType(std::string_view modelType) {
    const std::span families = decoderFamilies();
    const auto found = std::ranges::find_if(
        families, [&](const DecoderFamily& family) { return std::ranges::count(family.modelTypes, modelType) > 0; });
    return found == families.end() ? nullptr : &*found;
}

const DecoderFamily* familyOfArchitecture(std::string_view architecture, bool hasExperts) {
    const DecoderFamily* found = nullptr;
    for (const DecoderFamily& family : decoderFamilies()) {
        const bool isMixture = std::ranges::any_of(
            family.layerNames, [](const NameRow& row) { return row.gguf.starts_with("ffn_down_exps"); });
        if (family.architecture == architecture && (found == nullptr || isMixture == hasExperts)) {
            found = &family;
        }
    }
    return found;
}

} // namespace ingot
