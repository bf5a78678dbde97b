#include "core/tokenizer/vocabulary.h"

#include "core/io/error.h"
#include "core/tokenizer/pre_tokenizers.h"

#include <algorithm>
#include <unordered_set>

namespace ingot {
namespace {

bool isAdded(TokenType type) {
    return type == TokenType::Control || type == TokenType::UserDefined || type == TokenType::Unknown;
}

/// Every way to make a piece of two others, the best piece first.
std::vector<std::string> mergesByScore(const Vocabulary& vocabulary) {
    const std::unordered_set<std::string_view> known(vocabulary.tokens.begin(), vocabulary.tokens.end());
    std::vector<std::pair<float, std::string>> scored;
    for (std::size_t id = 0; id < vocabulary.tokens.size(); ++id) {
        const std::string_view piece = vocabulary.tokens[id];
        for (std::size_t cut = 1;
             vocabulary.types[id] == TokenType::Normal && !std::isnan(vocabulary.scores[id]) && cut < piece.size();
             ++cut) {
            if (known.contains(piece.substr(0, cut)) && known.contains(piece.substr(cut))) {
                scored.emplace_back(-vocabulary.scores[id],
                                    fmt::format("{} {}", piece.substr(0, cut), piece.substr(cut)));
            }
        }
    }
    std::ranges::stable_sort(scored, {}, [](const auto& merge) { return merge.first; });
    std::vector<std::string> merges;
    merges.reserve(scored.size());
    for (auto& [score, merge] : scored) {
        merges.push_back(std::move(merge));
    }
    return merges;
}

void describeBytes(const Vocabulary& vocabulary, Json& json) {
    const PreTokenizer* cutter = findPreTokenizer(vocabulary.preTokenizer);
    if (!cutter) {
        fail("Ingot does not know the pre-tokenizer \"{:.60}\"", vocabulary.preTokenizer);
    }
    const Json bytes{{"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", true}, {"use_regex", false}};
    Json steps = Json::array();
    for (const std::string& pattern : cutter->patterns) {
        steps.push_back(
            {{"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", "Isolated"}, {"invert", false}});
    }
    steps.push_back(bytes);
    json["normalizer"] = vocabulary.isNfc ? Json{{"type", "NFC"}} : Json();
    json["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", steps}};
    json["decoder"] = bytes;
    json["model"].update(
        {{"type", "BPE"}, {"merges", vocabulary.merges}, {"ignore_merges", cutter->ignoresMerges.value_or(true)}});
}

void describePieces(const Vocabulary& vocabulary, Json& json) {
    json["pre_tokenizer"] = {{"type", "Metaspace"},
                             {"replacement", spaceMark},
                             {"prepend_scheme", vocabulary.addsSpacePrefix ? "first" : "never"},
                             {"split", false}};
    json["decoder"] = parseJson(fmt::format(
        R"({{"type": "Sequence", "decoders": [{{"type": "Replace", "pattern": {{"String": "▁"}}, "content": " "}},)"
        R"( {{"type": "ByteFallback"}}, {{"type": "Fuse"}}, {{"type": "Strip", "content": " ", "start": {}, "stop": 0}}]}})",
        vocabulary.addsSpacePrefix ? 1 : 0));
    json["model"].update({{"type", "BPE"},
                          {"byte_fallback", true},
                          {"merges", vocabulary.merges.empty() ? mergesByScore(vocabulary) : vocabulary.merges}});
}

void describeWords(Json& json) {
    json["normalizer"] = {{"type", "BertNormalizer"},
                          {"clean_text", true},
                          {"handle_chinese_chars", true},
                          {"strip_accents", nullptr},
                          {"lowercase", true}};
    json["pre_tokenizer"] = {{"type", "BertPreTokenizer"}};
    json["decoder"] = {{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}};
    json["model"].update({{"type", "WordPiece"},
                          {"unk_token", "[UNK]"},
                          {"continuing_subword_prefix", "##"},
                          {"max_input_chars_per_word", 100}});
}

/// What goes around a text.
Json templateOf(const Vocabulary& vocabulary) {
    Json processor{{"type", "TemplateProcessing"}, {"special_tokens", Json::object()}};
    const auto addSpecial = [&](const char* role, bool isAdded) {
        if (const auto id = vocabulary.specialIds.find(role); isAdded && id != vocabulary.specialIds.end()) {
            const std::string& token = vocabulary.tokens[id->second];
            processor["single"].push_back({{"SpecialToken", {{"id", token}, {"type_id", 0}}}});
            processor["special_tokens"][token] = {{"id", token}, {"ids", {id->second}}, {"tokens", {token}}};
        }
    };
    addSpecial("bos", vocabulary.addsBos);
    processor["single"].push_back({{"Sequence", {{"id", "A"}, {"type_id", 0}}}});
    addSpecial("eos", vocabulary.addsEos);
    addSpecial("sep", vocabulary.model == TokenModel::WordPiece);
    processor["pair"] = processor["single"];
    processor["pair"].push_back({{"Sequence", {{"id", "B"}, {"type_id", 1}}}});
    if (processor["single"].back().contains("SpecialToken")) {
        processor["pair"].push_back(processor["single"].back());
        processor["pair"].back()["SpecialToken"]["type_id"] = 1;
    }
    return processor;
}

std::string spellingOf(const Vocabulary& vocabulary, std::size_t id) {
    const std::string& token = vocabulary.tokens[id];
    if (vocabulary.model != TokenModel::WordPiece || vocabulary.types[id] != TokenType::Normal) {
        return token;
    }
    return token.starts_with(spaceMark) ? token.substr(spaceMark.size()) : "##" + token;
}

} // namespace

std::map<std::string, Bytes> toTokenizerFiles(const Vocabulary& vocabulary) {
    Json json{{"version", "1.0"}, {"added_tokens", Json::array()}, {"post_processor", templateOf(vocabulary)}};
    Json& ids = json["model"]["vocab"];
    for (std::size_t id = 0; id < vocabulary.tokens.size(); ++id) {
        ids[spellingOf(vocabulary, id)] = id;
        if (isAdded(vocabulary.types[id])) {
            json["added_tokens"].push_back({{"id", id},
                                            {"content", vocabulary.tokens[id]},
                                            {"special", vocabulary.types[id] != TokenType::UserDefined},
                                            {"single_word", false},
                                            {"lstrip", false},
                                            {"rstrip", false},
                                            {"normalized", false}});
        }
    }
    if (vocabulary.model == TokenModel::ByteLevel) {
        describeBytes(vocabulary, json);
    } else if (vocabulary.model == TokenModel::WordPiece) {
        describeWords(json);
    } else {
        describePieces(vocabulary, json);
    }

    Json settings{{"tokenizer_class", "PreTrainedTokenizerFast"}};
    for (const auto& [role, id] : vocabulary.specialIds) {
        if (role != "eot") {
            settings[role + "_token"] = vocabulary.tokens[id];
        }
    }
    for (const auto& [name, text] : vocabulary.chatTemplates) {
        if (vocabulary.chatTemplates.size() == 1) {
            settings["chat_template"] = text;
        } else {
            settings["chat_template"].push_back({{"name", name}, {"template", text}});
        }
    }
    return {{"tokenizer.json", Bytes::fromString(dumpJson(json))},
            {"tokenizer_config.json", Bytes::fromString(dumpJson(settings, 2))}};
}

} // namespace ingot
