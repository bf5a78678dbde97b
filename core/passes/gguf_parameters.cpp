#include "core/passes/gguf_parameters.h"

#include "core/formats/gguf/container.h"
#include "core/io/error.h"
#include "core/model/typed_value.h"
#include "core/model/values.h"

#include <algorithm>

namespace ingot {
namespace {

/// A key of DecoderConfig, and GGUF's for it, after the architecture's name.
struct Parameter {
    const char* key;
    const char* gguf;
    DType type = DType::U32;
};

constexpr auto parameters = std::to_array<Parameter>({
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
constexpr auto scalingParameters = std::to_array<Parameter>({{"factor", "rope.scaling.factor", DType::F32},
                                                             {"beta_fast", "rope.scaling.yarn_beta_fast", DType::F32},
                                                             {"beta_slow", "rope.scaling.yarn_beta_slow", DType::F32}});

void declare(Checkpoint& gguf, std::string_view name, DType type, const Json& value) {
    if (value.is_null()) {
        return;
    }
    const std::string key = fmt::format("{}.{}", gguf::architectureOf(gguf), name);
    // Some editors write 8 as 8.0.
    const bool isWhole = type == DType::U32 && value.is_number_float() && std::abs(value.get<double>()) < 0x1p32 &&
                         value == value.get<std::int64_t>();
    const bool hasFlags = value.is_array() && !value.empty() && value[0].is_boolean();
    try {
        setTyped(gguf, key,
                 TypedValue(hasFlags ? DType::Bool : type, value.is_array(), "")
                     .withText(dumpJson(isWhole ? Json(value.get<std::int64_t>()) : value)));
    } catch (const Error& error) {
        fail("its config.json gives no value for {}: {}", key, error.what());
    }
}

/// Null if it is not given.
Json valueOf(const Checkpoint& gguf, std::string_view name) {
    const TypedValue* value = findTyped(gguf, fmt::format("{}.{}", gguf::architectureOf(gguf), name));
    Json items = Json::array();
    constexpr std::size_t most = 4096;
    for (std::size_t i = 0; value != nullptr && i < std::min(value->size(), most); ++i) {
        const Json item = Json::parse(value->text(i), nullptr, false);
        // transformers refuses 8 where it expects 8.0.
        const bool isWhole = item.is_boolean() || (item.is_number() && info(value->dtype()).isInteger());
        items.push_back(isWhole ? item : Json(item.is_number() ? item.get<double>() : 0));
    }
    if (items.empty()) {
        return {};
    }
    return value->isArray() ? items : items[0];
}

/// llama.cpp is told only that each n-th layer has full attention.
std::uint32_t fullAttentionPeriod(const DecoderConfig& config) {
    std::uint32_t period = 1;
    while (period <= config.layers() && !config.hasFullAttention(period - 1)) {
        ++period;
    }
    for (std::uint32_t layer = 0; layer < config.layers(); ++layer) {
        if (config.hasFullAttention(layer) != ((layer + 1) % period == 0)) {
            fail("the layer_types in its config.json follow no regular pattern, which llama.cpp needs");
        }
    }
    return period;
}

bool hasLayersOfTwoSizes(const DecoderFamily& family) {
    return family.architecture == "gemma4";
}

/// Gemma 4's layers with full attention have larger heads, and its last layers may have wider MLPs.
void addSizesByLayer(const DecoderConfig& config, Json& json) {
    json["local_head_dim"] = config.headSize();
    json["head_dim"] = json["rotary_dim"] = config["global_head_dim"];
    const bool hasOwnHeads = config["attention_k_eq_v"] == true && !config["num_global_key_value_heads"].is_null();
    const std::uint32_t firstShared = config.layers() - std::min(config.layers(), config.size("num_kv_shared_layers"));
    for (const char* key : {"sliding_window_pattern", "num_key_value_heads", "intermediate_size"}) {
        json[key] = Json::array();
    }
    for (std::uint32_t layer = 0; layer < config.layers(); ++layer) {
        const bool isFull = config.hasFullAttention(layer) || layer + 1 == config.layers();
        json["sliding_window_pattern"].push_back(!isFull);
        json["num_key_value_heads"].push_back(
            config.size(isFull && hasOwnHeads ? "num_global_key_value_heads" : "num_key_value_heads"));
        json["intermediate_size"].push_back(config.size("intermediate_size") *
                                            (layer >= firstShared && config["use_double_wide_mlp"] == true ? 2 : 1));
    }
}

/// The reverse.
void takeSizesByLayer(Json& json) {
    const auto ends = [&](const char* key) {
        const Json list = json[key];
        return list.is_array() ? std::pair(list.front(), list.back()) : std::pair(list, list);
    };
    json["global_head_dim"] = std::exchange(json["head_dim"], member(json, "local_head_dim"));
    std::tie(json["num_key_value_heads"], json["num_global_key_value_heads"]) = ends("num_key_value_heads");
    const auto [first, last] = ends("intermediate_size");
    json["intermediate_size"] = first;
    json["use_double_wide_mlp"] = first != last;
    json["enable_moe_block"] = json.contains("num_experts");
    json["top_k_experts"] = member(json, "num_experts_per_tok");
    json["vocab_size_per_layer_input"] = member(json, "vocab_size");
    for (const Json& slides : Json(json["sliding_window_pattern"])) {
        json["layer_types"].push_back(slides == true ? "sliding_attention" : "full_attention");
    }
    json.erase("sliding_window_pattern");
}

/// Adds what GGUF says and a config only implies, and takes out what llama.cpp would misread.
Json withDerived(const DecoderConfig& config) {
    Json json = config.json();
    const DecoderFamily& family = config.family();
    json["rotary_dim"] = json.contains("rope_theta") ? Json(config.rotarySize()) : Json();
    json.erase("sliding_window_pattern");
    if (hasLayersOfTwoSizes(family)) {
        addSizesByLayer(config, json);
    } else if (family.fullAttentionEvery == 0) {
        // Phi-3's loader wants the key, and uses no window.
        json["sliding_window"] = family.architecture == "phi3" ? Json(config.size("sliding_window")) : Json();
    } else if (const std::uint32_t period = fullAttentionPeriod(config); period != family.fullAttentionEvery) {
        json["sliding_window_pattern"] = period;
    }
    if (config.size("linear_num_value_heads") > 0) {
        json["linear_value_size"] =
            std::uint64_t{config.size("linear_num_value_heads")} * config.size("linear_value_head_dim");
        json["full_attention_interval"] = fullAttentionPeriod(config);
    }
    while (member(json, "mrope_section").is_array() && json["mrope_section"].size() < 4) {
        json["mrope_section"].push_back(0);
    }
    if (config.size("num_experts") > 0 && config.size("moe_intermediate_size") == 0) {
        json["moe_intermediate_size"] = config["intermediate_size"];
    }
    if (config.ropeType() == "llama3") {
        json.erase("original_max_position_embeddings");
    }
    return json;
}

void declareRopeScaling(const DecoderConfig& config, Checkpoint& gguf) {
    const std::string type = config.ropeType();
    if (type == "linear" || type == "yarn") {
        setValue(gguf.metadata, gguf::architectureOf(gguf) + ".rope.scaling.type", type);
        for (const Parameter& row : scalingParameters) {
            declare(gguf, row.gguf, row.type, member(config["rope_scaling"], row.key));
        }
    }
    // llama.cpp has yarn's usual gain built in.
    const double usualGain = type == "yarn" ? 1 + 0.1 * std::log(std::max(config.ropeNumber("factor", 1), 1.0)) : 1;
    if (std::abs(config.ropeGain() / usualGain - 1) > 1e-6) {
        declare(gguf, "rope.scaling.attn_factor", DType::F32, config.ropeGain() / usualGain);
    }
}

std::vector<float> divisorsIn(const Checkpoint& gguf, std::string_view name) {
    const Tensor* tensor = gguf.find(name);
    constexpr std::uint64_t most = 4096;
    std::vector<float> values(tensor ? std::min(tensor->count(), most) : 0);
    if (tensor) {
        readValues(*tensor, 0, values);
    }
    return values;
}

/// GGUF keeps only the outcome of Llama 3's formula, so its inputs are found by trying the usual ones.
Json llama3Scaling(Json config, const std::vector<float>& divisors) {
    for (std::uint32_t context = 1U << 20; context > 0; context /= 2) {
        config["rope_scaling"] = {{"rope_type", "llama3"},
                                  {"factor", std::ranges::max(divisors)},
                                  {"low_freq_factor", 1.0},
                                  {"high_freq_factor", 4.0},
                                  {"original_max_position_embeddings", context}};
        if (std::ranges::equal(DecoderConfig(config).ropeDivisors(), divisors,
                               [](float a, float b) { return std::abs(a / b - 1) < 1e-3F; })) {
            return config["rope_scaling"];
        }
    }
    fail("its rope_freqs follow no formula that a config.json can hold");
}

void restoreRope(const Checkpoint& gguf, Json& config) {
    const std::vector<float> divisors = divisorsIn(gguf, "rope_freqs.weight");
    if (config.contains("global_head_dim") && !divisors.empty()) {
        const double share =
            static_cast<double>(std::ranges::count(divisors, 1)) / static_cast<double>(divisors.size());
        config["rope_parameters"] = {
            {"full_attention",
             {{"rope_type", "proportional"}, {"partial_rotary_factor", share}, {"rope_theta", config["rope_theta"]}}},
            {"sliding_attention", {{"rope_type", "default"}, {"rope_theta", config["rope_local_base_freq"]}}}};
    } else if (!divisors.empty()) {
        config["rope_scaling"] = llama3Scaling(config, divisors);
    } else if (gguf.find("rope_factors_long.weight")) {
        config["rope_scaling"] = {{"rope_type", "longrope"},
                                  {"long_factor", divisorsIn(gguf, "rope_factors_long.weight")},
                                  {"short_factor", divisorsIn(gguf, "rope_factors_short.weight")}};
    }
}

/// From the keys of the table to those that transformers reads.
void resolveDerived(const DecoderFamily& family, Json& json) {
    const std::int64_t heads = std::max<std::int64_t>(integerOf(json, "num_attention_heads"), 1);
    const std::int64_t headSize =
        std::max<std::int64_t>(integerOf(json, "head_dim", integerOf(json, "hidden_size") / heads), 1);
    if (const std::int64_t rotary = integerOf(json, "rotary_dim", headSize); rotary != headSize) {
        json["partial_rotary_factor"] = static_cast<double>(rotary) / static_cast<double>(headSize);
    }
    if (const std::int64_t valueHeads = integerOf(json, "linear_num_value_heads"); valueHeads > 0) {
        json["linear_value_head_dim"] = integerOf(json, "linear_value_size") / valueHeads;
    }
    if (member(json, "mrope_section").size() == 4) {
        json["mrope_section"].erase(3);
        json["rope_scaling"]["mrope_section"] = json["mrope_section"];
    }
    if (json.contains("num_experts")) {
        json["num_local_experts"] = json["num_experts"];
    }
    if (hasLayersOfTwoSizes(family)) {
        takeSizesByLayer(json);
    } else if (member(json, "sliding_window") == 0) {
        json["sliding_window"] = nullptr;
    }
    for (const char* key : {"rotary_dim", "linear_value_size", "mrope_section", "local_head_dim"}) {
        json.erase(key);
    }
}

} // namespace

void declareParameters(const DecoderConfig& config, Checkpoint& gguf) {
    const Json json = withDerived(config);
    for (const Parameter& row : parameters) {
        declare(gguf, row.gguf, row.type, member(json, row.key));
    }
    declareRopeScaling(config, gguf);
    if (config.family().isEncoder) {
        declare(gguf, "attention.causal", DType::Bool, false);
        setTyped(gguf, "tokenizer.ggml.token_type_count",
                 TypedValue::ofNumbers<std::uint32_t>(DType::U32, std::array{config.size("type_vocab_size")}, false));
    }
}

const DecoderFamily* familyOfGguf(const Checkpoint& gguf) {
    const std::string architecture = gguf::architectureOf(gguf);
    return familyOfArchitecture(architecture, gguf::numberOf(gguf, architecture + ".expert_count") > 0);
}

Json configOfGguf(const Checkpoint& gguf) {
    const DecoderFamily& family = *familyOfGguf(gguf);
    Json json{{"model_type", family.modelTypes.front()}, {"architectures", {family.hubClass}}};
    const Json fixed = parseJson(family.fixed);
    for (const auto& [key, allowed] : fixed.items()) {
        json[key] = allowed[0];
    }
    json.erase("position_embedding_type");
    for (const Parameter& row : parameters) {
        if (const Json value = valueOf(gguf, row.gguf); !value.is_null()) {
            json[row.key] = value;
        }
    }
    if (const Tensor* embedding = gguf.find("token_embd.weight"); embedding != nullptr && !embedding->shape.empty()) {
        json["vocab_size"] = embedding->shape.front();
    }
    json["tie_word_embeddings"] = gguf.find("output.weight") == nullptr;
    if (gguf.find("blk.0.attn_output.bias")) {
        json["attention_bias"] = true;
    }
    if (gguf.find("blk.0.ffn_down.bias")) {
        json["mlp_bias"] = true;
    }
    if (hasLayersOfTwoSizes(family)) {
        const auto count = [&](std::string_view ending) {
            return std::ranges::count_if(gguf.tensors,
                                         [&](const Tensor& tensor) { return tensor.name.ends_with(ending); });
        };
        json["attention_k_eq_v"] = count("attn_v.weight") < count("attn_k.weight");
    }
    resolveDerived(family, json);
    if (const std::string* type = findValue(gguf.metadata, gguf::architectureOf(gguf) + ".rope.scaling.type");
        type != nullptr && (*type == "linear" || *type == "yarn")) {
        json["rope_scaling"]["rope_type"] = *type;
        for (const Parameter& row : scalingParameters) {
            if (const Json value = valueOf(gguf, row.gguf); !value.is_null()) {
                json["rope_scaling"][row.key] = value;
            }
        }
        if (*type == "yarn") {
            json["rope_scaling"]["original_max_position_embeddings"] = member(json, "original_max_position_embeddings");
        }
    }
    restoreRope(gguf, json);
    if (family.widthScaledAtLayers != 0) {
        json["query_pre_attn_scalar"] = static_cast<std::int64_t>(DecoderConfig(json).impliedQueryScalar());
    }
    return json;
}

} // namespace ingot
