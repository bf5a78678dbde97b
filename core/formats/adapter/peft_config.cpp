#include "core/formats/adapter/peft_config.h"

#include "core/io/error.h"
#include "core/io/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>

namespace ingot {
namespace {

constexpr std::size_t mostPatterns = 10'000;

bool isOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) != 0;
}

/// As Python would take it.
bool isTrue(const Json& value) {
    return value.is_string() ? !value.get_ref<const std::string&>().empty()
                             : !value.empty() && value != false && value != 0;
}

double numberIn(const Json& value, std::string_view key) {
    if (!value.is_number()) {
        fail("its {} is {}, which is not a number; correct it", key, dumpJson(value));
    }
    return value.get<double>();
}

} // namespace

struct PeftConfig::AlphaRule {
    AlphaRule(const std::string& pattern, double value) : alpha(value) {
        const std::string whole = fmt::format(R"((.*\.)?({})$)", pattern);
        int error = 0;
        PCRE2_SIZE place = 0;
        code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(whole.data()), whole.size(), PCRE2_ANCHORED, &error,
                                 &place, nullptr));
        if (!code) {
            fail("\"{}\" in its alpha_pattern is not a regular expression; correct it", pattern);
        }
    }

    [[nodiscard]] bool matches(std::string_view module) const {
        const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
            pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
        const int result = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(module.data()), module.size(), 0, 0,
                                       data.get(), nullptr);
        if (result < PCRE2_ERROR_NOMATCH) {
            fail("its alpha_pattern takes too long to match {}; simplify it", module);
        }
        return result != PCRE2_ERROR_NOMATCH;
    }

    std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
    double alpha;
};

PeftConfig::PeftConfig(PeftConfig&& other) noexcept = default;
PeftConfig& PeftConfig::operator=(PeftConfig&& other) noexcept = default;
PeftConfig::~PeftConfig() = default;

PeftConfig::PeftConfig(std::string_view text, std::string_view prefix) {
    const Json whole = parseJson(text);
    if (!whole.is_object()) {
        fail("it is not a JSON object; get it again");
    }
    for (const auto& [key, value] : whole.items()) {
        if (key.starts_with(prefix)) {
            json_[key.substr(prefix.size())] = value;
        }
    }
    if (!isSet("alpha_pattern")) {
        return;
    }
    const Json& patterns = member(json_, "alpha_pattern");
    if (!patterns.is_object() || patterns.size() > mostPatterns) {
        fail("its alpha_pattern is not a map of at most {}; correct it", countOf(mostPatterns, "pattern"));
    }
    // The first that matches counts, and a Json has its keys sorted.
    std::vector<std::pair<std::size_t, std::string>> inOrder;
    const std::size_t start = text.find(fmt::format("\"{}alpha_pattern\"", prefix));
    for (const auto& [pattern, alpha] : patterns.items()) {
        inOrder.emplace_back(text.find(dumpJson(pattern), start), pattern);
    }
    std::ranges::sort(inOrder);
    for (const auto& [place, pattern] : inOrder) {
        alphas_.emplace_back(pattern, numberIn(patterns[pattern], "alpha_pattern"));
    }
}

bool PeftConfig::isSet(const char* key) const {
    return isTrue(member(json_, key));
}

void PeftConfig::requireMergeable() const {
    constexpr std::string_view withPeft = "merge it with peft's merge_and_unload()";
    if (const std::string kind = textOf(json_, "peft_type"); !kind.empty() && kind != "LORA") {
        fail("it is of the kind {}, and Ingot merges only LoRA; use it with peft", kind);
    }
    if (isSet("alora_invocation_tokens")) {
        fail("it is an activated LoRA, which acts only after certain tokens, so no merge can stand for it");
    }
    const std::string start = textOf(json_, "init_lora_weights");
    if (!isOneOf(start, {"", "gaussian", "eva", "orthogonal", "mica"})) {
        fail("it was started with {}, so it does not simply add to the base model's weights; {}", start, withPeft);
    }
    for (const auto& [key, value] : json_.items()) {
        const bool isVariant = key.starts_with("use_") || key.ends_with("_config") ||
                               isOneOf(key, {"layer_replication", "target_parameters"});
        if (isVariant && isTrue(value) &&
            !isOneOf(key, {"use_rslora", "use_dora", "eva_config", "runtime_config", "megatron_config"})) {
            fail("it uses {}, which Ingot does not merge; {}", key, withPeft);
        }
        if (isOneOf(key, {"use_rslora", "fan_in_fan_out", "ensure_weight_tying"}) && value.is_string()) {
            fail("its {} is the text {}, and not true or false; correct it", key, dumpJson(value));
        }
    }
}

double PeftConfig::alphaOf(std::string_view module) const {
    const auto rule = std::ranges::find_if(alphas_, [&](const AlphaRule& each) { return each.matches(module); });
    if (rule != alphas_.end()) {
        return rule->alpha;
    }
    if (!json_.contains("lora_alpha")) {
        fail("it has no lora_alpha, which says how strong the adapter is; add it");
    }
    return numberIn(member(json_, "lora_alpha"), "lora_alpha");
}

std::vector<std::uint64_t> PeftConfig::tokensOf(std::string_view module) const {
    const Json* list = &member(json_, "trainable_token_indices");
    if (const Json& byModule = *list; byModule.is_object()) {
        for (const auto& [ending, indexes] : byModule.items()) {
            list = module.ends_with(ending) ? &indexes : list;
        }
    }
    if (!list->is_array() || !std::ranges::all_of(*list, &Json::is_number_unsigned)) {
        fail("its trainable_token_indices does not list the tokens of {}; correct it", module);
    }
    return list->get<std::vector<std::uint64_t>>();
}

bool PeftConfig::saves(std::string_view tensor) const {
    return std::ranges::any_of(member(json_, "modules_to_save"), [&](const Json& ending) {
        return ending.is_string() && tensor.find(ending.get<std::string>() + '.') != std::string_view::npos;
    });
}

} // namespace ingot
