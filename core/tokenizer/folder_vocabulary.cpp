#include "core/tokenizer/vocabulary.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/tokenizer/pre_tokenizers.h"
#include "core/tokenizer/token_files.h"

#include <algorithm>
#include <sstream>

namespace ingot {
namespace {

/// Runs `read`, and puts the file's name before what it throws.
template <typename Read>
void reading(const fs::path& file, const Read& read) {
    try {
        read();
    } catch (const Error& error) {
        fail("{}: {}", file.string(), error.what());
    }
}

std::vector<std::string> linesOf(std::string_view text) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(text, "\r\n")) {
        if (!line.empty() && !line.starts_with("#version")) {
            lines.emplace_back(line);
        }
    }
    return lines;
}

std::string replaceAll(std::string text, std::string_view from, std::string_view to) {
    for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
        text.replace(at, from.size(), to);
    }
    return text;
}

class FolderVocabulary {
public:
    FolderVocabulary(Companions& files, const Json& config)
        : files_(files), config_(config), settings_(files.json("tokenizer_config.json")) {}

    Vocabulary read(std::size_t size) && {
        readTokens();
        readAddedTokens();
        readSpecialIds();
        readChatTemplates();
        for (std::size_t id = 0; result_.model == TokenModel::WordPiece && id < result_.tokens.size(); ++id) {
            std::string& token = result_.tokens[id];
            if (result_.types[id] == TokenType::Normal) {
                token.replace(0, token.starts_with("##") ? 2 : 0, token.starts_with("##") ? "" : spaceMark);
            }
        }
        fitTo(size);
        return std::move(result_);
    }

private:
    void readTokens() {
        if (std::optional<std::string> text = files_.text("tokenizer.json")) {
            reading(files_.folder() / "tokenizer.json", [&] { tokenizer_ = readTokenizerJson(*text, result_); });
        }
        const bool mayHavePieces = tokenizer_.is_null() || result_.model == TokenModel::SentencePiece;
        if (const auto pieces = mayHavePieces ? files_.text("tokenizer.model") : std::nullopt) {
            // It has the pieces' own scores, but transformers goes by tokenizer.json for the prefix.
            Vocabulary exact;
            reading(files_.folder() / "tokenizer.model", [&] { readSentencePiece(*pieces, exact); });
            exact.addsSpacePrefix = tokenizer_.is_null()
                                        ? exact.addsSpacePrefix && member(settings_, "add_prefix_space") != false
                                        : result_.addsSpacePrefix;
            exact.merges = std::move(result_.merges);
            result_ = std::move(exact);
        } else if (tokenizer_.is_null()) {
            readPlainLists();
        }
    }

    /// What transformers saved before it had tokenizer.json.
    void readPlainLists() {
        const std::string type = textOf(config_, "model_type");
        const Json ids = files_.json("vocab.json");
        const std::optional<std::string> merges = files_.text("merges.txt");
        if (ids.is_object() && merges && (type == "gpt2" || type.starts_with("qwen2"))) {
            for (const auto& [token, id] : ids.items()) {
                result_.set(id.is_number_unsigned() ? id.get<std::uint64_t>() : UINT64_MAX, token, TokenType::Normal);
            }
            result_.merges = linesOf(*merges);
            result_.preTokenizer = type == "gpt2" ? "gpt-2" : "qwen2";
            result_.isNfc = type != "gpt2";
        } else if (const auto words = files_.text("vocab.txt"); words && member(settings_, "do_lower_case") != false) {
            result_.model = TokenModel::WordPiece;
            // A token's id is the number of its line, so empty ones count.
            std::istringstream lines(*words);
            for (std::string word; std::getline(lines, word);) {
                result_.set(result_.tokens.size(), word.substr(0, word.find('\r')), TokenType::Normal);
            }
        } else {
            fail("{}: has no tokenizer.json or tokenizer.model; copy the model's tokenizer into the folder",
                 files_.folder().string());
        }
    }

    void addToken(std::int64_t id, const std::string& text, bool isSpecial) {
        const auto isBetween = [&](std::string_view open, std::string_view close) {
            return text.starts_with(open) && text.ends_with(close);
        };
        const bool isControl = isSpecial || isBetween("<|", "|>") || isBetween("<｜", "｜>") ||
                               isBetween("<unused", ">") || text == "<pad>" || text == "<mask>";
        constexpr float neverMerged = -1000;
        result_.set(static_cast<std::uint64_t>(id), isControl ? text : replaceAll(text, spaceMark, " "),
                    isControl ? TokenType::Control : TokenType::UserDefined, neverMerged);
    }

    void readAddedTokens() {
        const Json older = files_.json("added_tokens.json");
        for (const auto& [text, id] : older.items()) {
            addToken(integerOf(older, text.c_str(), -1), text, false);
        }
        for (const Json& token : member(tokenizer_, "added_tokens")) {
            addToken(integerOf(token, "id", -1), textOf(token, "content"), member(token, "special") == true);
        }
        for (const auto& [id, token] : member(settings_, "added_tokens_decoder").items()) {
            addToken(isNumber(id) ? std::strtoll(id.c_str(), nullptr, 10) : -1, textOf(token, "content"),
                     member(token, "special") == true);
        }
    }

    void nameSpecial(const std::string& role, const Json& token) {
        const auto found =
            std::ranges::find(result_.tokens, token.is_string() ? token.get<std::string>() : textOf(token, "content"));
        if (found != result_.tokens.end() && !found->empty()) {
            const auto id = static_cast<std::uint32_t>(found - result_.tokens.begin());
            result_.specialIds[role] = id;
            result_.types[id] = result_.types[id] == TokenType::Normal ? TokenType::Control : result_.types[id];
        }
    }

    void numberSpecial(const std::string& role, const Json& id) {
        if (id.is_number() && id >= 0 && id < result_.tokens.size()) {
            result_.specialIds[role] = id.get<std::uint32_t>();
        }
    }

    /// Each source overrules those before it.
    void readSpecialIds() {
        const Json map = files_.json("special_tokens_map.json");
        const bool isWordPiece = result_.model == TokenModel::WordPiece;
        for (const std::string role : {"bos", "eos", "unk", "sep", "pad", "mask", "cls"}) {
            const Json& id = member(config_, (role + "_token_id").c_str());
            numberSpecial(role, id.is_array() && !id.empty() ? id.front() : id);
            std::string bracketed = "[" + role + "]";
            std::ranges::transform(bracketed, bracketed.begin(),
                                   [](char c) { return static_cast<char>(std::toupper(c)); });
            nameSpecial(role, isWordPiece ? bracketed : "");
            nameSpecial(role, member(map, (role + "_token").c_str()));
            nameSpecial(role, member(settings_, (role + "_token").c_str()));
        }
        // A chat model may end its turn with another token than it ends a text with.
        const Json generation = files_.json("generation_config.json");
        for (const Json* ends : {&member(config_, "eos_token_id"), &member(generation, "eos_token_id")}) {
            if (ends->is_array() && !ends->empty() && result_.specialIds.contains("eos") &&
                ends->front() == result_.specialIds["eos"]) {
                numberSpecial("eot", ends->back());
            }
        }
        result_.addsBos = member(settings_, "add_bos_token") == true ||
                          (result_.model == TokenModel::SentencePiece && tokenizer_.is_null() &&
                           member(settings_, "add_bos_token") != false);
        result_.addsEos = member(settings_, "add_eos_token") == true;
        for (const Json& step : stepsOf(member(tokenizer_, "post_processor"))) {
            if (const Json& single = member(step, "single"); single.is_array() && !single.empty()) {
                result_.addsBos = single.front().contains("SpecialToken");
                result_.addsEos = single.back().contains("SpecialToken");
                nameSpecial("bos", member(member(single.front(), "SpecialToken"), "id"));
            }
        }
        if (isWordPiece && result_.specialIds.contains("cls")) {
            result_.specialIds["bos"] = result_.specialIds["cls"];
            result_.addsBos = true;
            result_.addsEos = false; // llama.cpp ends it with the separator.
        }
    }

    void readChatTemplates() {
        const Json apart = files_.json("chat_template.json");
        const Json& given = member(apart.contains("chat_template") ? apart : settings_, "chat_template");
        if (given.is_string()) {
            result_.chatTemplates["default"] = given;
        }
        for (const Json& named : given.is_array() ? given : Json()) {
            result_.chatTemplates[textOf(named, "name")] = textOf(named, "template");
        }
        if (const std::optional<std::string> text = files_.text("chat_template.jinja")) {
            result_.chatTemplates["default"] = replaceAll(*text, "\r\n", "\n");
        }
    }

    /// Some multimodal models list a marker that has no row of the embedding.
    void fitTo(std::size_t size) {
        for (std::size_t id = size; id < result_.tokens.size(); ++id) {
            const bool isNamed = std::ranges::any_of(result_.specialIds, [&](const auto& special) {
                return special.second == id && special.first != "pad";
            });
            if (isNamed || (result_.types[id] != TokenType::Control && result_.types[id] != TokenType::Unused)) {
                fail("{}: its tokenizer has {}, and its embedding only {} rows; resize the embedding and save the "
                     "model again",
                     files_.folder().string(), countOf(result_.tokens.size(), "token"), size);
            }
        }
        std::erase_if(result_.specialIds, [&](const auto& special) { return special.second >= size; });
        result_.set(std::max(size, result_.tokens.size()), "", TokenType::Unused);
        result_.tokens.resize(size);
        result_.types.resize(size);
        result_.scores.resize(size);
    }

    Companions& files_;
    const Json& config_;
    Json settings_;
    Json tokenizer_; ///< Without its tokens and merges.
    Vocabulary result_;
};

} // namespace

void Vocabulary::set(std::uint64_t id, std::string text, TokenType type, float score) {
    constexpr std::uint64_t most = 2'000'000;
    constexpr float unusedScore = -10000;
    if (id > most) {
        fail("the token {:.60} has no id, or one past the limit of {}", text, most);
    }
    while (tokens.size() <= id) {
        tokens.push_back(tokens.size() == id ? "" : fmt::format("[PAD{}]", tokens.size()));
        types.push_back(TokenType::Unused);
        scores.push_back(unusedScore);
    }
    tokens[id] = std::move(text);
    types[id] = type;
    scores[id] = score;
}

Vocabulary readVocabulary(Companions& files, const Json& config, std::size_t size) {
    return FolderVocabulary(files, config).read(size);
}

} // namespace ingot
