#include "core/tokenizer/pre_tokenizers.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr const char* gpt2Words = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr const char* digit = R"(\p{N})";

std::vector<PreTokenizer> makePreTokenizers() {
    const std::string contraction = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
    const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
    const std::string threeDigits = R"(\p{N}{1,3})";
    const std::string spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
    const auto plain = [&](const std::string& digits) {
        return contraction + "|" + lead + R"(\p{L}+|)" + digits + R"(| ?[^\s\p{L}\p{N}]+[\r\n]*)" + spaces;
    };
    const auto byCase = [&](const std::string& ending, const std::string& digits) {
        return fmt::format(R"({0}{1}*{2}+{3}|{0}{1}+{2}*{3}|{4}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*{5})", lead,
                           R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])", R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])", ending, digits,
                           spaces);
    };
    return {
        {"gpt-2", {gpt2Words}},
        {"smollm", {digit, gpt2Words}},
        {"llama-bpe", {plain(threeDigits)}, true},
        {"dbrx", {plain(threeDigits)}},
        {"qwen2", {plain(digit)}},
        {"qwen35", {contraction + "|" + lead + R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)" + spaces}},
        {"gpt-4o", {byCase(contraction + "?", threeDigits)}, std::nullopt},
        {"tekken", {byCase("", digit)}, true},
        {"deepseek-v3",
         {threeDigits, "[一-龥぀-ゟ゠-ヿ]+",
          R"re([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*)re" +
              spaces}},
    };
}

const std::vector<PreTokenizer>& preTokenizers() {
    static const std::vector<PreTokenizer> all = makePreTokenizers();
    return all;
}

/// Some files hold a line break itself where others spell it.
std::string spellLineBreaks(std::string_view pattern) {
    std::string spelled;
    for (const char c : pattern) {
        if (c == '\r' || c == '\n') {
            spelled += c == '\r' ? "\\r" : "\\n";
        } else {
            spelled += c;
        }
    }
    return spelled;
}

/// Returns false for a step that is more than a cut by a pattern.
bool addPattern(const Json& step, std::vector<std::string>& patterns) {
    const std::string type = textOf(step, "type");
    if (type == "ByteLevel" && member(step, "use_regex") != false) {
        patterns.emplace_back(gpt2Words);
    }
    if (type == "Digits") {
        patterns.emplace_back(member(step, "individual_digits") == true ? digit : R"(\p{N}+)");
    }
    if (type == "Split") {
        patterns.push_back(spellLineBreaks(textOf(member(step, "pattern"), "Regex")));
        return textOf(step, "behavior") == (member(step, "invert") == true ? "Removed" : "Isolated");
    }
    return type == "Digits" || (type == "ByteLevel" && member(step, "add_prefix_space") == false);
}

} // namespace

const PreTokenizer* findPreTokenizer(std::string_view name) {
    const auto found = std::ranges::find(preTokenizers(), name, &PreTokenizer::name);
    return found == preTokenizers().end() ? nullptr : &*found;
}

std::vector<Json> stepsOf(const Json& description) {
    if (textOf(description, "type") != "Sequence") {
        return description.is_object() ? std::vector<Json>(1, description) : std::vector<Json>();
    }
    std::vector<Json> steps;
    for (const char* key : {"pretokenizers", "normalizers", "processors"}) {
        for (const Json& step : member(description, key)) {
            std::ranges::move(stepsOf(step), std::back_inserter(steps));
        }
    }
    return steps;
}

const PreTokenizer& recognizePreTokenizer(const Json& description, bool ignoresMerges) {
    const std::vector<Json> steps = stepsOf(description);
    std::vector<std::string> patterns;
    const bool onlyCuts = std::ranges::all_of(steps, [&](const Json& step) { return addPattern(step, patterns); }) &&
                          !steps.empty() && textOf(steps.back(), "type") == "ByteLevel";
    std::vector<std::string_view> names;
    for (const PreTokenizer& known : preTokenizers()) {
        if (onlyCuts && known.patterns == patterns && known.ignoresMerges.value_or(ignoresMerges) == ignoresMerges) {
            return known;
        }
        names.push_back(known.name);
    }
    fail("its pre-tokenizer, {:.400}{}, cuts text unlike any that Ingot knows ({})", dumpJson(description),
         ignoresMerges ? " with ignore_merges" : "", listOf(names, SIZE_MAX));
}

} // namespace ingot
