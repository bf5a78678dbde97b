#pragma once

#include "core/dtype/dtype.h"
#include "core/family/decoder_config.h"

#include <array>
#include <cmath>

/// What the ways to and from GGUF's metadata share.
namespace ingot::gguf_keys {

/// A key of DecoderConfig, and GGUF's for it, after the architecture's name.
struct Parameter {
    const char* key;
    const char* gguf;
    DType type = DType::U32;
};

inline constexpr auto parameters = std::to_array<Parameter>({
    {"num_hidden_layers", "block_count"},
    {"max_position_embeddings", "context_length"},
    {"hidden_size", "embedding_length"},
    {"intermediate_size", "feed_forward_length"},
    {"vocab_size", "vocab_size"},
    {"num_attention_heads", "attention.head_count"},
    {"num_key_value_heads", "attention.head_count_kv"},
    {"head_dim", "attention.key_length"},
    {"head_dim", "attention.value_length"},
    {"rms_norm_eps", "attention.layer_norm_rms_epsilon", DType::F32},
    {"layer_norm_eps", "attention.layer_norm_epsilon", DType::F32},
    {"sliding_window", "attention.sliding_window"},
    {"sliding_window_pattern", "attention.sliding_window_pattern"},
    {"attn_logit_softcapping", "attn_logit_softcapping", DType::F32},
    {"final_logit_softcapping", "final_logit_softcapping", DType::F32},
    {"rope_theta", "rope.freq_base", DType::F32},
    {"rope_local_base_freq", "rope.freq_base_swa", DType::F32},
    {"rotary_dim", "rope.dimension_count"},
    {"mrope_section", "rope.dimension_sections", DType::I32},
    {"original_max_position_embeddings", "rope.scaling.original_context_length"},
    {"num_experts", "expert_count"},
    {"num_experts_per_tok", "expert_used_count"},
    {"moe_intermediate_size", "expert_feed_forward_length"},
    {"shared_expert_intermediate_size", "expert_shared_feed_forward_length"},
    {"linear_conv_kernel_dim", "ssm.conv_kernel"},
    {"linear_key_head_dim", "ssm.state_size"},
    {"linear_num_key_heads", "ssm.group_count"},
    {"linear_num_value_heads", "ssm.time_step_rank"},
    {"linear_value_size", "ssm.inner_size"},
    {"full_attention_interval", "full_attention_interval"},
    {"num_kv_shared_layers", "attention.shared_kv_layers"},
    {"hidden_size_per_layer_input", "embedding_length_per_layer_input"},
    {"local_head_dim", "attention.key_length_swa"},
    {"local_head_dim", "attention.value_length_swa"},
    {"local_head_dim", "rope.dimension_count_swa"},
});

/// Within `rope_scaling`, for the types that GGUF names.
inline constexpr auto scalingParameters =
    std::to_array<Parameter>({{"factor", "rope.scaling.factor", DType::F32},
                              {"beta_fast", "rope.scaling.yarn_beta_fast", DType::F32},
                              {"beta_slow", "rope.scaling.yarn_beta_slow", DType::F32}});

/// GGUF gives the rope's gain over this one, which llama.cpp applies by itself.
inline double builtInRopeGain(const DecoderConfig& config) {
    return config.ropeType() == "yarn" ? 1 + 0.1 * std::log(std::max(config.ropeNumber("factor", 1), 1.0)) : 1;
}

} // namespace ingot::gguf_keys
