#include "core/io/json.h"

#include "core/io/error.h"

namespace ingot {
namespace {

constexpr int deepest = 200;
constexpr auto bareWords = std::to_array<std::string_view>({"-Infinity", "Infinity", "NaN"});

/// A string that stands for a bare word while the document is in memory.
std::string standIn(std::string_view word) {
    return fmt::format(R"("\u0001{}")", word);
}

std::string quoteBareWords(std::string_view text) {
    std::string quoted;
    bool inString = false;
    int depth = 0;
    while (!text.empty()) {
        const char c = text[0];
        const auto* word = inString
                               ? bareWords.end()
                               : std::ranges::find_if(bareWords, [&](auto bare) { return text.starts_with(bare); });
        if (word != bareWords.end()) {
            quoted += standIn(*word);
            text.remove_prefix(word->size());
            continue;
        }
        inString = inString != (c == '"');
        depth += inString ? 0 : static_cast<int>(c == '{' || c == '[') - static_cast<int>(c == '}' || c == ']');
        if (depth > deepest) {
            fail("it nests more than {} deep", deepest);
        }
        const std::string_view taken = text.substr(0, inString && c == '\\' ? 2 : 1);
        quoted += taken;
        text.remove_prefix(taken.size());
    }
    return quoted;
}

} // namespace

Json parseJson(std::string_view text) {
    try {
        return Json::parse(quoteBareWords(text));
    } catch (const Json::exception& error) {
        const std::string_view what = error.what();
        fail("it is not valid JSON in UTF-8: {}", what.substr(what.find("] ") + 2));
    }
}

std::string dumpJson(const Json& json, int indent) {
    std::string text = json.dump(indent, ' ', false, Json::error_handler_t::replace);
    for (const std::string_view word : bareWords) {
        const std::string quoted = standIn(word);
        for (std::size_t at = text.find(quoted); at != std::string::npos; at = text.find(quoted, at)) {
            text.replace(at, quoted.size(), word);
        }
    }
    return indent < 0 ? text : text + '\n';
}

const Json& member(const Json& json, const char* key) {
    static const Json none;
    const auto found = json.find(key);
    return found == json.end() ? none : *found;
}

std::string textOf(const Json& json, const char* key) {
    const Json& value = member(json, key);
    return value.is_string() ? value.get<std::string>() : "";
}

std::int64_t integerOf(const Json& json, const char* key, std::int64_t fallback) {
    const Json& value = member(json, key);
    const bool isWhole =
        value.is_number() && std::abs(value.get<double>()) < 0x1p53 && value == value.get<std::int64_t>();
    return isWhole ? value.get<std::int64_t>() : fallback;
}

} // namespace ingot
