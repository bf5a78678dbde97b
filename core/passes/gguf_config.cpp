#include "core/passes/gguf_config.h"

#include "core/formats/gguf/container.h"
#include "core/io/error.h"
#include "core/model/typed_value.h"
#include "core/model/values.h"
#include "core/passes/gguf_keys.h"

#include <algorithm>

namespace ingot {
namespace {

using namespace gguf_keys;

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

/// From the sizes that GGUF lists by layer to Gemma 4's own keys.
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
    if (family.hasLayersOfTwoSizes) {
        takeSizesByLayer(json);
    } else if (member(json, "sliding_window") == 0) {
        json["sliding_window"] = nullptr;
    }
    for (const char* key : {"rotary_dim", "linear_value_size", "mrope_section", "local_head_dim"}) {
        json.erase(key);
    }
}

} // namespace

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
    if (family.hasLayersOfTwoSizes) {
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
    if (const Json gain = valueOf(gguf, "rope.scaling.attn_factor");
        gain.is_number() && json.contains("rope_scaling")) {
        json["rope_scaling"]["attention_factor"] = gain.get<double>() * builtInRopeGain(DecoderConfig(json));
    }
    if (family.widthScaledAtLayers != 0) {
        json["query_pre_attn_scalar"] = static_cast<std::int64_t>(DecoderConfig(json).impliedQueryScalar());
    }
    return json;
}

} // namespace ingot
