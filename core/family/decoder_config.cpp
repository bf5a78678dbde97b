#include "core/family/decoder_config.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ingot {
namespace {

/// Other names for an option, and the usual one.
constexpr auto aliases =
    std::to_array<std::array<const char*, 2>>({{"n_layer", "num_hidden_layers"},
                                               {"n_embd", "hidden_size"},
                                               {"n_head", "num_attention_heads"},
                                               {"n_inner", "intermediate_size"},
                                               {"n_positions", "max_position_embeddings"},
                                               {"layer_norm_epsilon", "layer_norm_eps"},
                                               {"num_local_experts", "num_experts"},
                                               {"top_k_experts", "num_experts_per_tok"},
                                               {"_sliding_window_pattern", "sliding_window_pattern"}});

const DecoderFamily& familyOf(const Json& config) {
    std::string type = textOf(member(config, "text_config"), "model_type");
    type = type.empty() ? textOf(config, "model_type") : type;
    if (const DecoderFamily* family = familyOfModelType(type)) {
        return *family;
    }
    std::vector<std::string_view> known;
    for (const DecoderFamily& family : decoderFamilies()) {
        known.insert(known.end(), family.modelTypes.begin(), family.modelTypes.end());
    }
    std::erase_if(known, [](std::string_view name) { return name.ends_with("_text"); });
    fail("{}; the families that Ingot knows are {}",
         type.empty() ? "it has no config.json with a model_type beside it" : fmt::format("its family is {:.60}", type),
         listOf(known, SIZE_MAX));
}

void setIfMissing(Json& config, const char* key, const Json& value) {
    if (member(config, key).is_null()) {
        config[key] = value;
    }
}

} // namespace

DecoderConfig::DecoderConfig(const Json& config) : family_(&familyOf(config)), json_(parseJson(family_->defaults)) {
    Json given = config;
    if (const Json& text = member(config, "text_config"); text.is_object()) {
        given.update(text);
        given["tie_word_embeddings"] = config.value("tie_word_embeddings", member(text, "tie_word_embeddings"));
    }
    for (const auto& [key, value] : given.items()) {
        // A null turns off a soft cap, but elsewhere asks for the default.
        if (!value.is_null() || key.ends_with("softcapping")) {
            json_[key] = value;
        }
    }
    for (const auto& [alias, usual] : aliases) {
        if (!member(given, alias).is_null()) {
            json_[usual] = given[alias];
        }
    }
    takeRope(given);
    // Gemma 4 lists how its layers with full attention differ.
    for (const Json& layer : member(given, "per_layer_config")) {
        if (member(layer, "head_dim").is_number()) {
            json_["global_head_dim"] = layer["head_dim"];
        }
        if (member(layer, "num_key_value_heads").is_number()) {
            json_["num_global_key_value_heads"] = layer["num_key_value_heads"];
        }
    }
    for (const char* key : {"num_hidden_layers", "hidden_size", "num_attention_heads", "vocab_size"}) {
        if (size(key) == 0) {
            fail("its config.json gives no {}", key);
        }
    }
    if (constexpr std::uint32_t most = 4096; layers() > most || headSize() > most) {
        fail("its config.json has over {} layers, or values in a head, which is the limit", most);
    }
    setIfMissing(json_, "num_key_value_heads", size("num_attention_heads"));
    setIfMissing(json_, "head_dim", size("hidden_size") / size("num_attention_heads"));
    setIfMissing(json_, "max_position_embeddings", 2048);
    setIfMissing(json_, "intermediate_size",
                 size("moe_intermediate_size") > 0 ? size("moe_intermediate_size") : 4 * size("hidden_size"));
    if (!family_->hasLayerNorm) {
        json_.erase("layer_norm_eps");
        setIfMissing(json_, "rms_norm_eps", 1e-6);
        setIfMissing(json_, "rope_theta", 1e4);
    }
    if (headSize() == 0 || size("num_key_value_heads") == 0 ||
        size("num_attention_heads") % size("num_key_value_heads") != 0) {
        fail("the heads in its config.json do not divide evenly");
    }
    const Json& ropes = (*this)["no_rope_layers"];
    for (std::uint32_t layer = 0; ropes.is_array() && layer < std::min<std::size_t>(ropes.size(), layers()); ++layer) {
        if ((ropes[layer] != 0) != hasRope(layer)) {
            fail("the no_rope_layers in its config.json are not the family's usual ones, which llama.cpp needs");
        }
    }
    const Json fixed = parseJson(family_->fixed);
    for (const auto& [key, allowed] : fixed.items()) {
        if (const Json& value = member(json_, key.c_str());
            !value.is_null() && std::ranges::count(allowed, value) == 0) {
            fail("its config.json sets {} to {:.60}, and only {} is implemented", key, dumpJson(value),
                 dumpJson(allowed[0]));
        }
    }
}

void DecoderConfig::takeRope(const Json& given) {
    Json rope = member(given, member(given, "rope_parameters").is_object() ? "rope_parameters" : "rope_scaling");
    if (const Json& local = member(rope, "sliding_attention"); local.is_object()) {
        if (const std::string type = textOf(local, "rope_type"); !type.empty() && type != "default") {
            fail("its config.json gives the sliding layers a rope of type {:.60}, which is not implemented", type);
        }
        if (member(local, "rope_theta").is_number()) {
            json_["rope_local_base_freq"] = local["rope_theta"];
        }
    }
    if (member(rope, "full_attention").is_object()) {
        rope = Json(rope["full_attention"]);
    }
    if (!rope.is_object()) {
        return;
    }
    for (const char* key :
         {"rope_theta", "partial_rotary_factor", "mrope_section", "original_max_position_embeddings"}) {
        if (!member(rope, key).is_null()) {
            json_[key] = rope[key];
        }
    }
    setIfMissing(rope, "rope_type", rope.value("type", Json("default")));
    rope["rope_type"] = rope["rope_type"] == "su" ? "longrope" : rope["rope_type"];
    json_["rope_scaling"] = std::move(rope);
    constexpr auto known =
        std::to_array<std::string_view>({"default", "linear", "llama3", "yarn", "longrope", "dynamic", "proportional"});
    if (std::ranges::count(known, ropeType()) == 0 || ropeNumber("mscale_all_dim", 0) != 0) {
        fail("its config.json asks for a rope of type {:.60}, in a form that is not implemented", ropeType());
    }
}

std::uint32_t DecoderConfig::size(const char* key) const {
    const std::int64_t value = (*this)[key].is_null() ? 0 : integerOf(json_, key, -1);
    if (value < 0 || value > INT32_MAX) {
        fail("its config.json sets {} to {:.60}, which is not a size", key, dumpJson((*this)[key]));
    }
    return static_cast<std::uint32_t>(value);
}

double DecoderConfig::number(const char* key, double fallback) const {
    const Json& value = (*this)[key];
    if (!value.is_null() && !value.is_number()) {
        fail("its config.json sets {} to {:.60}, which is not a number", key, dumpJson(value));
    }
    return value.is_null() ? fallback : value.get<double>();
}

std::uint32_t DecoderConfig::rotarySize() const {
    const double share = ropeType() == "proportional" ? 1 : std::clamp(number("partial_rotary_factor", 1), 0.0, 1.0);
    return static_cast<std::uint32_t>(headSize() * share);
}

std::string DecoderConfig::ropeType() const {
    const std::string type = textOf((*this)["rope_scaling"], "rope_type");
    return type.empty() ? "default" : type;
}

double DecoderConfig::ropeNumber(const char* key, double fallback) const {
    const Json& value = member((*this)["rope_scaling"], key);
    return value.is_number() ? value.get<double>() : fallback;
}

std::vector<float> DecoderConfig::ropeDivisors(const char* longRopeList) const {
    std::vector<float> divisors;
    const std::string type = ropeType();
    if (type == "proportional") {
        // The frequencies past the rotated share are zero.
        const std::uint32_t pairs = std::min(size("global_head_dim"), 4096U) / 2;
        divisors.resize(static_cast<std::size_t>(pairs * std::clamp(number("partial_rotary_factor", 1), 0.0, 1.0)), 1);
        divisors.resize(pairs, 1e30F);
    } else if (type == "longrope") {
        for (const Json& factor : member((*this)["rope_scaling"], longRopeList)) {
            divisors.push_back(factor.is_number() ? factor.get<float>() : 0);
        }
        if (divisors.size() != rotarySize() / 2 || std::ranges::count(divisors, 0) > 0) {
            fail("the {} in its config.json is not a list of {} numbers", longRopeList, rotarySize() / 2);
        }
    }
    for (std::uint32_t pair = 0; type == "llama3" && pair < rotarySize() / 2; ++pair) {
        const double wavelength = 2 * std::numbers::pi * std::pow(number("rope_theta"), 2.0 * pair / rotarySize());
        const double low = ropeNumber("low_freq_factor", 1);
        const double turns = number("original_max_position_embeddings", 8192) / wavelength;
        const double smooth = std::clamp((turns - low) / (ropeNumber("high_freq_factor", 4) - low), 0.0, 1.0);
        divisors.push_back(static_cast<float>(1 / ((1 - smooth) / ropeNumber("factor", 8) + smooth)));
    }
    return divisors;
}

double DecoderConfig::ropeGain() const {
    const double context = number("max_position_embeddings");
    const double original = number("original_max_position_embeddings", context);
    const double factor = std::max(ropeNumber("factor", context / original), 1.0);
    if (ropeType() == "yarn") {
        return ropeNumber("attention_factor", 1 + 0.1 * std::log(factor));
    }
    return ropeType() == "longrope"
               ? ropeNumber("attention_factor", std::sqrt(1 + std::log(factor) / std::log(original)))
               : 1;
}

bool DecoderConfig::hasFullAttention(std::uint32_t layer) const {
    if (family_->hasLayersOfTwoSizes && layer + 1 == layers()) {
        return true;
    }
    if (const Json& types = (*this)["layer_types"]; types.is_array() && layer < types.size()) {
        return types[layer] == "full_attention";
    }
    std::uint32_t every = std::max(size("sliding_window_pattern"), size("full_attention_interval"));
    every = every == 0 ? family_->fullAttentionEvery : every;
    return every == 0 || (layer + 1) % every == 0;
}

std::uint32_t DecoderConfig::keyHeadsOf(std::uint32_t layer) const {
    const bool hasOwn = family_->hasLayersOfTwoSizes && hasFullAttention(layer) &&
                        (*this)["attention_k_eq_v"] == true && size("num_global_key_value_heads") > 0;
    return size(hasOwn ? "num_global_key_value_heads" : "num_key_value_heads");
}

bool DecoderConfig::hasRope(std::uint32_t layer) const {
    return !(*this)["rope_theta"].is_null() && (family_->noRopeEvery == 0 || (layer + 1) % family_->noRopeEvery != 0);
}

double DecoderConfig::impliedQueryScalar() const {
    return layers() == family_->widthScaledAtLayers ? size("hidden_size") / size("num_attention_heads") : headSize();
}

} // namespace ingot
