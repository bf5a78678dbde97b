#include "core/passes/gguf_parameters.h"

#include "core/formats/gguf/container.h"
#include "core/io/error.h"
#include "core/model/typed_value.h"
#include "core/passes/gguf_keys.h"

#include <algorithm>

namespace ingot {
namespace {

using namespace gguf_keys;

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

/// Gemma 4's layers with full attention have larger heads, and its last layers may have wider MLPs.
void addSizesByLayer(const DecoderConfig& config, Json& json) {
    json["local_head_dim"] = config.headSize();
    json["head_dim"] = json["rotary_dim"] = config["global_head_dim"];
    const std::uint32_t firstShared = config.layers() - std::min(config.layers(), config.size("num_kv_shared_layers"));
    for (const char* key : {"sliding_window_pattern", "num_key_value_heads", "intermediate_size"}) {
        json[key] = Json::array();
    }
    for (std::uint32_t layer = 0; layer < config.layers(); ++layer) {
        json["sliding_window_pattern"].push_back(!config.hasFullAttention(layer));
        json["num_key_value_heads"].push_back(config.keyHeadsOf(layer));
        json["intermediate_size"].push_back(config.size("intermediate_size") *
                                            (layer >= firstShared && config["use_double_wide_mlp"] == true ? 2 : 1));
    }
}

/// Adds what GGUF says and a config only implies, and takes out what llama.cpp would misread.
Json withDerived(const DecoderConfig& config) {
    Json json = config.json();
    const DecoderFamily& family = config.family();
    json["rotary_dim"] = json.contains("rope_theta") ? Json(config.rotarySize()) : Json();
    json.erase("sliding_window_pattern");
    if (family.hasLayersOfTwoSizes) {
        addSizesByLayer(config, json);
    } else if (family.fullAttentionEvery == 0) {
        json["sliding_window"] = family.needsWindowKey ? Json(config.size("sliding_window")) : Json();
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
    const double usualGain = builtInRopeGain(config);
    if (std::abs(config.ropeGain() / usualGain - 1) > 1e-6) {
        declare(gguf, "rope.scaling.attn_factor", DType::F32, config.ropeGain() / usualGain);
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
        setNumber(gguf, "tokenizer.ggml.token_type_count", config.size("type_vocab_size"));
    }
}

} // namespace ingot
