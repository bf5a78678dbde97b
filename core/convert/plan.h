#pragma once

#include "core/model/options.h"
#include "core/quant/scheme.h"

#include <optional>

namespace ingot {

/// Which tensors, and what to do with them.
struct Rule {
    enum class Action : std::uint8_t { Convert, Keep, Drop };

    Action action = Action::Convert;
    std::vector<std::string> only;   ///< Globs over the source's names; none means every tensor.
    std::vector<std::string> except; ///< Globs for tensors that the rule passes over.
    std::optional<DType> cast;       ///< With a scheme too, it is for the floats left over.
    std::optional<Scheme> scheme;
    std::optional<Fit> fit; ///< Empty for the scheme's default.
    bool clamp = false;

    /// What it does, in a few words: "int4:g128, the rest bf16".
    [[nodiscard]] std::string effect() const;
    bool operator==(const Rule&) const = default;
};

struct Rename {
    std::string from; ///< A prefix.
    std::string to;
    bool operator==(const Rename&) const = default;
};

struct MetadataEdit {
    std::string key;
    std::optional<std::string> value; ///< Empty to remove the key.
    bool operator==(const MetadataEdit&) const = default;
};

/// An adapter to merge into the weights.
struct Merge {
    std::string adapter; ///< Its path.
    double strength = 1;

    bool operator==(const Merge&) const = default;
};

/// Everything that an export changes. Of the rules that apply to a tensor, the last wins.
struct Plan {
    std::vector<Rule> rules;
    std::string target;          ///< A Target's name; empty for the format's usual one.
    Options options;             ///< The target's.
    std::vector<Rename> renames; ///< The first that matches a name applies.
    std::vector<MetadataEdit> metadata;
    std::optional<std::uint64_t> shardSize;
    std::string weights; ///< Which of a training checkpoint's sets of weights to take; empty for the likeliest.
    std::vector<Merge> merges;
    /// The path of the text that Fit::Tuned runs the model on; empty for the built-in one.
    std::string calibrationText;
    std::vector<std::string> leaveOut;  ///< Globs for files beside the weights that would be copied, and are not to be.
    std::vector<std::string> takeAlong; ///< The same for those that would be left out, and are to be copied.

    bool operator==(const Plan&) const = default;
};

} // namespace ingot
