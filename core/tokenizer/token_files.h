#pragma once

#include "core/tokenizer/vocabulary.h"

namespace ingot {

/// Takes the tokens, the merges and the kind of a tokenizer.json. Returns all the rest of it. Throws Error.
Json readTokenizerJson(const std::string& text, Vocabulary& vocabulary);

struct PieceSettings {
    bool isBpe = false;
    bool joinsSpaces = true;
};

/// Takes the pieces of a SentencePiece model of any algorithm. Throws Error.
PieceSettings readPieces(std::string_view bytes, Vocabulary& vocabulary);
/// The same for one that merges pairs, as TokenModel::SentencePiece does.
void readSentencePiece(std::string_view bytes, Vocabulary& vocabulary);

} // namespace ingot
