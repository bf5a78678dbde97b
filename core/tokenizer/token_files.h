#pragma once

#include "core/tokenizer/vocabulary.h"

namespace ingot {

/// Takes the tokens, the merges and the kind of a tokenizer.json. Returns all the rest of it. Throws Error.
Json readTokenizerJson(const std::string& text, Vocabulary& vocabulary);
/// Takes a SentencePiece tokenizer.model. Throws Error.
void readSentencePiece(std::string_view bytes, Vocabulary& vocabulary);

} // namespace ingot
