#pragma once

#include "core/io/json.h"

namespace ingot {

/// How a byte-level tokenizer cuts a text into words, before any merge.
struct PreTokenizer {
    std::string_view name;             ///< llama.cpp's.
    std::vector<std::string> patterns; ///< Regular expressions, each applied to the pieces of the one before.
    /// Whether a word that is a token is taken whole; empty where it makes no difference.
    std::optional<bool> ignoresMerges = false;
};

/// Null if there is none.
const PreTokenizer* findPreTokenizer(std::string_view name);
/// The one that cuts as a tokenizer.json's `pre_tokenizer` does, whatever the vocabulary. Throws Error.
const PreTokenizer& recognizePreTokenizer(const Json& description, bool ignoresMerges);
/// The steps of a `pre_tokenizer`, a `normalizer` or a `post_processor`, without the sequences around them.
std::vector<Json> stepsOf(const Json& description);

} // namespace ingot
