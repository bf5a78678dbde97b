#include "core/tokenizer/token_files.h"

#include "core/io/error.h"
#include "core/tokenizer/pre_tokenizers.h"

#include <google/protobuf/io/coded_stream.h>
#include <simdjson.h>

#include <bit>
#include <unordered_map>

namespace ingot {
namespace {

namespace dom = simdjson::dom;

/// A space within a half would be taken for the one between the halves.
std::string mergeOf(dom::element merge) {
    if (merge.is_string()) {
        return std::string(std::string_view(merge));
    }
    std::string joined;
    for (const std::string_view half : dom::array(merge)) {
        joined += joined.empty() ? "" : " ";
        for (const char& c : half) {
            joined += c == ' ' ? std::string_view("Ġ") : std::string_view(&c, 1);
        }
    }
    return joined;
}

Json readModel(dom::object model, Vocabulary& vocabulary) {
    Json rest = Json::object();
    for (const auto [key, value] : model) {
        if (key == "vocab" && value.is_object()) {
            for (const auto [token, id] : dom::object(value)) {
                vocabulary.set(id.get_uint64().value(), std::string(token), TokenType::Normal);
            }
        } else if (key == "merges") {
            for (const dom::element merge : dom::array(value)) {
                vocabulary.merges.push_back(mergeOf(merge));
            }
        } else if (key != "vocab") {
            rest[std::string(key)] = parseJson(simdjson::minify(value));
        }
    }
    return rest;
}

/// The earlier the merge that makes a piece, the higher its score.
void scoreByMerges(Vocabulary& vocabulary) {
    std::unordered_map<std::string_view, std::size_t> ids;
    for (std::size_t id = 0; id < vocabulary.tokens.size(); ++id) {
        const std::string& token = vocabulary.tokens[id];
        ids[token] = id;
        vocabulary.scores[id] = -static_cast<float>(vocabulary.merges.size());
        if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>')) {
            vocabulary.types[id] = TokenType::Byte;
        }
    }
    for (std::size_t rank = vocabulary.merges.size(); rank-- > 0;) {
        std::string piece = vocabulary.merges[rank];
        std::erase(piece, ' ');
        if (const auto id = ids.find(piece); id != ids.end()) {
            vocabulary.scores[id->second] = -static_cast<float>(rank);
        }
    }
}

/// Takes a step of a SentencePiece tokenizer's normalizer or pre-tokenizer. Returns false for one that it has not.
bool takePieceStep(const Json& step, Vocabulary& vocabulary) {
    const std::string type = textOf(step, "type");
    const bool isAboutSpaces = textOf(member(step, "pattern"), "String") == " ";
    vocabulary.addsSpacePrefix |=
        type == "Prepend" ||
        (type == "Metaspace" && textOf(step, "prepend_scheme") != "never" && member(step, "add_prefix_space") != false);
    return type == "Prepend" || type == "Metaspace" ||
           (isAboutSpaces && (type == "Split" || textOf(step, "content") == spaceMark));
}

void takeKind(const Json& tokenizer, Vocabulary& vocabulary) {
    const Json& model = member(tokenizer, "model");
    const std::string type = textOf(model, "type");
    std::vector<Json> steps = stepsOf(member(tokenizer, "normalizer"));
    if (type == "WordPiece" || (type.empty() && textOf(model, "continuing_subword_prefix") == "##")) {
        vocabulary.model = TokenModel::WordPiece;
        if (steps.size() != 1 || member(steps[0], "lowercase") != true || member(steps[0], "strip_accents") == false) {
            fail("it keeps capitals or accents, and llama.cpp's WordPiece does not; use the model's uncased version");
        }
        return;
    }
    if ((!type.empty() && type != "BPE") || !textOf(model, "end_of_word_suffix").empty() ||
        !textOf(model, "continuing_subword_prefix").empty()) {
        fail("it is a {:.60} tokenizer, and Ingot knows plain BPE, SentencePiece's BPE and WordPiece", type);
    }
    const bool hasPieces = member(model, "byte_fallback") == true;
    if (hasPieces) {
        vocabulary.model = TokenModel::SentencePiece;
        std::ranges::move(stepsOf(member(tokenizer, "pre_tokenizer")), std::back_inserter(steps));
        scoreByMerges(vocabulary);
    } else {
        vocabulary.preTokenizer =
            recognizePreTokenizer(member(tokenizer, "pre_tokenizer"), member(model, "ignore_merges") == true).name;
    }
    for (const Json& step : steps) {
        if (!hasPieces && textOf(step, "type") == "NFC") {
            vocabulary.isNfc = true;
        } else if (!hasPieces || !takePieceStep(step, vocabulary)) {
            fail("its normalizer or pre-tokenizer has the step {:.200}, which llama.cpp would not follow",
                 dumpJson(step));
        }
    }
}

/// Calls visit(number, scalar, bytes) for each field of a protobuf message.
template <typename Visit>
void forEachField(std::string_view message, const Visit& visit) {
    google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(message.data()),
                                                  static_cast<int>(message.size()));
    while (const std::uint32_t tag = stream.ReadTag()) {
        std::uint64_t scalar = 0;
        std::uint32_t word = 0;
        std::string bytes;
        const std::uint32_t wire = tag & 7;
        const bool isRead = (wire == 0 && stream.ReadVarint64(&scalar)) ||
                            (wire == 5 && stream.ReadLittleEndian32(&word)) ||
                            (wire == 2 && stream.ReadVarint64(&scalar) && scalar <= message.size() &&
                             stream.ReadString(&bytes, static_cast<int>(scalar)));
        if (!isRead) {
            fail("it is damaged, or is not a SentencePiece model; download it again");
        }
        visit(tag >> 3, scalar + word, bytes);
    }
}

void addPiece(std::string_view message, Vocabulary& vocabulary) {
    std::string text;
    float score = 0;
    TokenType type = TokenType::Normal;
    forEachField(message, [&](std::uint32_t field, std::uint64_t scalar, const std::string& bytes) {
        text = field == 1 ? bytes : text;
        score = field == 2 ? std::bit_cast<float>(static_cast<std::uint32_t>(scalar)) : score;
        type = field == 3 && scalar >= 1 && scalar <= 6 ? static_cast<TokenType>(scalar) : type;
    });
    vocabulary.set(vocabulary.tokens.size(), std::move(text), type, score);
}

} // namespace

Json readTokenizerJson(const std::string& text, Vocabulary& vocabulary) {
    Json rest = Json::object();
    try {
        dom::parser parser;
        for (const auto [key, value] : dom::object(parser.parse(text))) {
            rest[std::string(key)] = key == "model" ? readModel(value, vocabulary) : parseJson(simdjson::minify(value));
        }
    } catch (const simdjson::simdjson_error& error) {
        fail("it is not a tokenizer's JSON in UTF-8 ({}); download it again", error.what());
    }
    takeKind(rest, vocabulary);
    return rest;
}

PieceSettings readPieces(std::string_view bytes, Vocabulary& vocabulary) {
    constexpr std::uint64_t bytePairs = 2;
    PieceSettings settings;
    vocabulary.model = TokenModel::SentencePiece;
    vocabulary.addsSpacePrefix = true;
    forEachField(bytes, [&](std::uint32_t part, std::uint64_t /*size*/, const std::string& message) {
        if (part == 1) {
            addPiece(message, vocabulary);
            return;
        }
        // The third field of the trainer's settings is the algorithm, and the normalizer's go on with spaces.
        forEachField(
            part <= 3 ? message : "", [&](std::uint32_t field, std::uint64_t scalar, const std::string& /*bytes*/) {
                settings.isBpe = part == 2 && field == 3 ? scalar == bytePairs : settings.isBpe;
                settings.joinsSpaces = part == 3 && field == 4 ? scalar != 0 : settings.joinsSpaces;
                vocabulary.addsSpacePrefix = part == 3 && field == 3 ? scalar != 0 : vocabulary.addsSpacePrefix;
            });
    });
    return settings;
}

void readSentencePiece(std::string_view bytes, Vocabulary& vocabulary) {
    if (!readPieces(bytes, vocabulary).isBpe) {
        fail("it is a unigram tokenizer, and llama.cpp would merge its pieces as BPE does");
    }
}

} // namespace ingot
