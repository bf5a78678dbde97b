#pragma once

#include "core/model/companion.h"

namespace ingot {

/// As GGUF numbers them.
enum class TokenType : std::uint8_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

/// How words are cut into tokens.
enum class TokenModel : std::uint8_t {
    ByteLevel,     ///< Merges by rank, over bytes that are spelled as letters.
    SentencePiece, ///< Merges by score, with ▁ for a space and bytes for what is unknown.
    RankedPieces,  ///< The same pieces, merged by rank.
    WordPiece,     ///< The longest match first. A piece that starts a word has ▁ before it.
};

/// A tokenizer in the terms that GGUF and transformers share.
struct Vocabulary {
    TokenModel model = TokenModel::ByteLevel;
    std::string preTokenizer = "default"; ///< llama.cpp's name for it.
    std::vector<std::string> tokens;
    std::vector<TokenType> types;
    std::vector<float> scores;
    std::vector<std::string> merges;                  ///< "a b", first first.
    std::map<std::string, std::uint32_t> specialIds;  ///< By transformers' word: "bos", "eos", "unk", "pad".
    std::map<std::string, std::string> chatTemplates; ///< The usual one is "default".
    bool addsBos = false;
    bool addsEos = false;
    bool addsSpacePrefix = false;
    bool isNfc = false;

    /// Gives a token its place, with unused ones in any gap before it. Throws Error for an id past the limit.
    void set(std::uint64_t id, std::string text, TokenType type, float score = 0);
};

inline constexpr std::string_view spaceMark = "▁";

/// From a folder's tokenizer files, with `size` tokens. Throws Error, also for one that llama.cpp cannot follow.
Vocabulary readVocabulary(Companions& files, const Json& config, std::size_t size);
/// The files by which transformers loads it, by name.
std::map<std::string, Bytes> toTokenizerFiles(const Vocabulary& vocabulary);

/// From GGUF's metadata. Throws Error.
Vocabulary vocabularyOf(const Checkpoint& gguf);
void declareVocabulary(const Vocabulary& vocabulary, Checkpoint& gguf);

} // namespace ingot
