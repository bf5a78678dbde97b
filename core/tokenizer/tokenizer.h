#pragma once

#include "core/tokenizer/vocabulary.h"

namespace ingot {

/// The letter that stands for a byte in a byte-level vocabulary.
std::string letterOfByte(std::uint8_t byte);

/// A text's tokens, with the first and last ones that the vocabulary adds. The text must be UTF-8.
/// Throws Error for WordPiece, and for a pre-tokenizer that is not known.
std::vector<std::uint32_t> tokenize(const Vocabulary& vocabulary, std::string_view text);
/// The bytes that a token stands for, which need not be whole letters.
std::string bytesOfToken(const Vocabulary& vocabulary, std::uint32_t id);

} // namespace ingot
