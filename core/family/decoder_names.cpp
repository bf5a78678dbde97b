#include "core/family/decoders.h"

#include "core/io/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace ingot {
namespace {

constexpr auto suffixes = std::to_array<std::array<std::string_view, 2>>(
    {{".weight", ".weight"}, {".bias", ".bias"}, {".gamma", ".weight"}, {".beta", ".bias"}});

bool take(std::string_view& text, std::string_view prefix) {
    const bool isThere = text.starts_with(prefix);
    text.remove_prefix(isThere ? prefix.size() : 0);
    return isThere;
}

/// Takes a number and the dot after it.
std::optional<std::uint32_t> takeNumber(std::string_view& text) {
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    std::string_view rest = text.substr(static_cast<std::size_t>(end - text.data()));
    if (error != std::errc() || !take(rest, ".")) {
        return std::nullopt;
    }
    text = rest;
    return number;
}

/// Without what the classes around the text model put before it.
std::string_view withoutWrappers(std::string_view name) {
    while (take(name, "model.") || take(name, "language_model.") || take(name, "transformer.") || take(name, "bert.")) {
    }
    return name;
}

/// If the name is the pattern's, what follows the pattern: nothing, `.weight` or `.bias`.
std::optional<std::string_view> match(std::string_view pattern, std::string_view name,
                                      std::optional<std::uint32_t>& expert) {
    if (const std::size_t mark = pattern.find('#'); mark != std::string_view::npos) {
        expert = take(name, pattern.substr(0, mark)) ? takeNumber(name) : std::nullopt;
        if (!expert) {
            return std::nullopt;
        }
        pattern.remove_prefix(mark + 2);
    }
    if (pattern.empty() || !take(name, pattern)) {
        return std::nullopt;
    }
    if (name.empty()) {
        return name;
    }
    const auto* suffix = std::ranges::find(suffixes, name, [](const auto& both) { return both[0]; });
    return suffix == suffixes.end() ? std::nullopt : std::optional((*suffix)[1]);
}

bool hasSuffix(std::string_view ggufName) {
    return ggufName.find('.') != std::string_view::npos;
}

} // namespace

std::optional<MappedName> toGgufName(const DecoderFamily& family, std::string_view hubName) {
    std::string_view name = withoutWrappers(hubName);
    const std::optional<std::uint32_t> layer = take(name, family.layers) ? takeNumber(name) : std::nullopt;
    const std::string block = layer ? fmt::format("blk.{}.", *layer) : "";
    for (const NameRow& row : layer ? family.layerNames : family.modelNames) {
        std::optional<std::uint32_t> expert;
        if (const auto suffix = match(row.hub, name, expert)) {
            return MappedName{&row, fmt::format("{}{}{}", block, row.gguf, hasSuffix(row.gguf) ? "" : *suffix),
                              block + std::string(row.second), expert};
        }
    }
    return std::nullopt;
}

std::optional<MappedName> toHubName(const DecoderFamily& family, std::string_view ggufName) {
    const std::optional<std::uint32_t> layer = take(ggufName, "blk.") ? takeNumber(ggufName) : std::nullopt;
    for (const NameRow& row : layer ? family.layerNames : family.modelNames) {
        std::optional<std::uint32_t> none;
        auto suffix = match(row.gguf, ggufName, none);
        suffix = suffix ? suffix : match(row.second, ggufName, none);
        if (suffix) {
            return MappedName{&row,
                              fmt::format("{}{}{}{}", row.hub == "lm_head" ? "" : family.prefix,
                                          layer ? fmt::format("{}{}.", family.layers, *layer) : "", row.hub, *suffix),
                              fmt::format("blk.{}.{}", layer.value_or(0), row.second)};
        }
    }
    return std::nullopt;
}

std::string_view whyNotForGguf(std::string_view hubName) {
    std::string_view name = withoutWrappers(hubName);
    const auto startsWithAny = [&](std::initializer_list<std::string_view> starts) {
        return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
    };
    if (startsWithAny({"vision_tower.", "vision_model.", "visual.", "multi_modal_projector.", "audio_tower.",
                       "embed_vision.", "embed_audio."})) {
        return "not part of the text model";
    }
    if (startsWithAny({"mtp.", "pooler.", "cls.predictions.", "cls.seq_relationship."})) {
        return "a head that llama.cpp does not run";
    }
    const bool isComputed = name.ends_with("inv_freq") || name.ends_with(".attn.bias") ||
                            name.ends_with(".attn.masked_bias") || name.ends_with("position_ids") ||
                            name.ends_with("token_type_ids") || name.ends_with(".k_scale") ||
                            name.ends_with(".v_scale");
    return isComputed ? "a constant that llama.cpp works out itself" : "";
}

bool isOffsetNorm(const DecoderFamily& family, std::string_view ggufName) {
    return family.normsAddOne && ggufName.ends_with("norm.weight") && !ggufName.ends_with("ssm_norm.weight");
}

} // namespace ingot
