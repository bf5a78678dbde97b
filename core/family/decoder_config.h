#pragma once

#include "core/family/decoders.h"
#include "core/io/json.h"

namespace ingot {

/// A language model's config in one spelling, whichever version of transformers saved it: the text model's options at
/// the top, with the family's defaults, GPT-2's under the usual names, and the rope's as `rope_theta`,
/// `rope_local_base_freq`, `partial_rotary_factor` and `rope_scaling`.
class DecoderConfig {
public:
    /// Throws Error for an unknown family, a missing size, or an option that is not implemented.
    explicit DecoderConfig(const Json& config);

    [[nodiscard]] const DecoderFamily& family() const { return *family_; }
    [[nodiscard]] const Json& json() const { return json_; }
    [[nodiscard]] const Json& operator[](const char* key) const { return member(json_, key); }
    /// 0 if it is not given. Throws Error unless it is a whole number of 32 bits.
    [[nodiscard]] std::uint32_t size(const char* key) const;
    [[nodiscard]] double number(const char* key, double fallback = 0) const;

    [[nodiscard]] std::uint32_t layers() const { return size("num_hidden_layers"); }
    [[nodiscard]] std::uint32_t headSize() const { return size("head_dim"); }
    /// How many of a head's values the rope turns.
    [[nodiscard]] std::uint32_t rotarySize() const;
    /// "default", "linear", "llama3", "yarn", "longrope", "dynamic" or "proportional".
    [[nodiscard]] std::string ropeType() const;
    [[nodiscard]] double ropeNumber(const char* key, double fallback) const;
    /// What each of the rope's frequencies is divided by, for "llama3" and "proportional"; for "longrope", by the list
    /// of this name. Empty for the other types.
    [[nodiscard]] std::vector<float> ropeDivisors(const char* longRopeList = "short_factor") const;
    /// What the rope's cosines and sines are multiplied by.
    [[nodiscard]] double ropeGain() const;
    /// Whether the layer attends to everything, and not through a window or linearly.
    [[nodiscard]] bool hasFullAttention(std::uint32_t layer) const;
    [[nodiscard]] std::uint32_t keyHeadsOf(std::uint32_t layer) const;
    [[nodiscard]] bool hasRope(std::uint32_t layer) const;
    /// What llama.cpp takes for query_pre_attn_scalar.
    [[nodiscard]] double impliedQueryScalar() const;

private:
    void takeRope(const Json& given);

    const DecoderFamily* family_;
    Json json_;
};

} // namespace ingot
