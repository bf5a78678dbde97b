#include "core/tokenizer/vocabulary.h"

#include "core/io/error.h"
#include "core/model/typed_value.h"

#include <algorithm>

namespace ingot {
namespace {

/// By TokenModel.
constexpr auto modelNames = std::to_array<std::string_view>({"gpt2", "llama", "gemma4", "bert"});
/// transformers' word for a special token, and GGUF's.
constexpr auto specialNames = std::to_array<std::array<const char*, 2>>({{"bos", "bos"},
                                                                         {"eos", "eos"},
                                                                         {"eot", "eot"},
                                                                         {"unk", "unknown"},
                                                                         {"sep", "seperator"},
                                                                         {"pad", "padding"},
                                                                         {"mask", "mask"}});
constexpr auto switches =
    std::to_array<std::pair<const char*, bool Vocabulary::*>>({{"add_bos_token", &Vocabulary::addsBos},
                                                               {"add_eos_token", &Vocabulary::addsEos},
                                                               {"add_space_prefix", &Vocabulary::addsSpacePrefix},
                                                               {"normalizer.nfc", &Vocabulary::isNfc}});
constexpr std::string_view templateKey = "tokenizer.chat_template";

std::string keyOf(std::string_view name) {
    return fmt::format("tokenizer.ggml.{}", name);
}
std::string idKeyOf(std::string_view role) {
    return fmt::format("tokenizer.ggml.{}_token_id", role);
}

std::vector<std::string> stringsOf(const TypedValue* list) {
    std::vector<std::string> strings;
    for (std::size_t i = 0; list != nullptr && i < list->size(); ++i) {
        strings.push_back(list->text(i));
    }
    return strings;
}

double numberAt(const TypedValue* list, std::size_t index, double fallback) {
    return list != nullptr && index < list->size() ? list->number(index) : fallback;
}

} // namespace

Vocabulary vocabularyOf(const Checkpoint& gguf) {
    const auto typed = [&](std::string_view name) { return findTyped(gguf, keyOf(name)); };
    const std::string* model = findValue(gguf.metadata, keyOf("model"));
    const auto* known = std::ranges::find(modelNames, model ? *model : "");
    if (known == modelNames.end() || !typed("tokens")) {
        fail("{}: has no tokenizer of a kind that Ingot knows", gguf.path.string());
    }
    Vocabulary vocabulary{.model = static_cast<TokenModel>(known - modelNames.begin()),
                          .tokens = stringsOf(typed("tokens")),
                          .merges = stringsOf(typed("merges"))};
    if (const std::string* name = findValue(gguf.metadata, keyOf("pre"))) {
        vocabulary.preTokenizer = *name;
    }
    const TypedValue* types = typed("token_type");
    const TypedValue* scores = typed("scores");
    for (std::size_t id = 0; id < vocabulary.tokens.size(); ++id) {
        const double type = numberAt(types, id, 1);
        vocabulary.types.push_back(type >= 1 && type <= 6 ? static_cast<TokenType>(type) : TokenType::Normal);
        vocabulary.scores.push_back(static_cast<float>(numberAt(scores, id, 0)));
    }
    for (const auto& [role, name] : specialNames) {
        const double id = numberAt(findTyped(gguf, idKeyOf(name)), 0, -1);
        if (id >= 0 && id < static_cast<double>(vocabulary.tokens.size())) {
            vocabulary.specialIds[role] = static_cast<std::uint32_t>(id);
        }
    }
    // What llama.cpp assumes where a file does not say.
    vocabulary.addsSpacePrefix = vocabulary.model == TokenModel::SentencePiece;
    vocabulary.addsBos =
        vocabulary.addsSpacePrefix || vocabulary.preTokenizer == "llama-bpe" || vocabulary.preTokenizer == "tekken";
    vocabulary.isNfc = vocabulary.preTokenizer.starts_with("qwen");
    for (const auto& [name, field] : switches) {
        vocabulary.*field = numberAt(typed(name), 0, vocabulary.*field ? 1 : 0) != 0;
    }
    for (const auto& [key, text] : gguf.metadata) {
        if (key.starts_with(templateKey) && !findTyped(gguf, key)) {
            vocabulary.chatTemplates[key == templateKey ? "default" : key.substr(templateKey.size() + 1)] = text;
        }
    }
    return vocabulary;
}

void declareVocabulary(const Vocabulary& vocabulary, Checkpoint& gguf) {
    setValue(gguf.metadata, keyOf("model"), std::string(modelNames[static_cast<std::size_t>(vocabulary.model)]));
    setValue(gguf.metadata, keyOf("pre"), vocabulary.preTokenizer);
    setTyped(gguf, keyOf("tokens"), TypedValue::ofStrings(vocabulary.tokens));
    if (vocabulary.model == TokenModel::SentencePiece || vocabulary.model == TokenModel::RankedPieces) {
        setTyped(gguf, keyOf("scores"), TypedValue::ofNumbers<float>(DType::F32, vocabulary.scores));
    }
    std::vector<std::int32_t> types(vocabulary.types.size());
    std::ranges::transform(vocabulary.types, types.begin(),
                           [](TokenType type) { return static_cast<std::int32_t>(type); });
    setTyped(gguf, keyOf("token_type"), TypedValue::ofNumbers<std::int32_t>(DType::I32, types));
    if (vocabulary.model == TokenModel::ByteLevel || vocabulary.model == TokenModel::RankedPieces) {
        setTyped(gguf, keyOf("merges"), TypedValue::ofStrings(vocabulary.merges));
    }
    for (const auto& [role, name] : specialNames) {
        if (const auto id = vocabulary.specialIds.find(role); id != vocabulary.specialIds.end()) {
            setNumber(gguf, idKeyOf(name), id->second);
        }
    }
    for (const auto& [name, field] : switches) {
        setTyped(gguf, keyOf(name), TypedValue::ofNumbers<bool>(DType::Bool, {&(vocabulary.*field), 1}, false));
    }
    std::vector<std::string> others;
    for (const auto& [name, text] : vocabulary.chatTemplates) {
        setValue(gguf.metadata, name == "default" ? std::string(templateKey) : fmt::format("{}.{}", templateKey, name),
                 text);
        if (name != "default") {
            others.push_back(name);
        }
    }
    if (!others.empty()) {
        setTyped(gguf, "tokenizer.chat_templates", TypedValue::ofStrings(others));
    }
}

} // namespace ingot
