#include "core/quant/scheme.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/quant/mixes.h"

#include <algorithm>
#include <charconv>

namespace ingot {
namespace {

std::optional<std::uint32_t> sizeAfter(std::string_view option, std::string_view prefix) {
    if (!option.starts_with(prefix)) {
        return std::nullopt;
    }
    std::uint32_t size = 0;
    const auto [end, error] = std::from_chars(option.begin() + prefix.size(), option.end(), size);
    return error == std::errc() && end == option.end() ? std::optional(size) : std::nullopt;
}

/// Returns whether the family takes the option.
bool applyOption(Scheme& scheme, std::string_view option) {
    if (option == "pure" || scheme.family->scaleRule == ScaleRule::Ggml) {
        scheme.isPure = true;
        return option == "pure" && findMix(scheme.family->name) != nullptr;
    }
    if (option == "asym" || option == "sym") {
        scheme.asymmetric = option == "asym";
        return !scheme.asymmetric || info(scheme.element()).isInteger();
    }
    const Scheme before = scheme;
    scheme.size = 0;
    scheme.isSizeFree = false;
    if (option == "tensor" || option == "channel") {
        scheme.granularity = option == "tensor" ? Granularity::Tensor : Granularity::Channel;
    } else if (const auto group = sizeAfter(option, "g"); group && *group >= 8 && *group <= 65536 && *group % 8 == 0) {
        scheme.granularity = Granularity::Group;
        scheme.size = *group;
    } else if (sizeAfter(option, "block") == 128U) {
        scheme.granularity = Granularity::Block;
        scheme.size = 128;
    } else {
        return false;
    }
    return scheme == before || std::ranges::count(scheme.family->options, scheme.granularity) != 0;
}

/// Adds llama.cpp's types and mixes, most bits first.
std::vector<SchemeFamily> withGgml(std::vector<SchemeFamily> families) {
    for (const Mix& mix : allMixes()) {
        if (std::ranges::count(families, mix.name, &SchemeFamily::name) == 0) {
            families.push_back(
                {mix.name, mix.summary, DType::U8, ScaleRule::Ggml, Granularity::Channel, 0, {}, Fit::Search});
        }
    }
    return families;
}

std::string describeOptions(const SchemeFamily& family) {
    constexpr std::array spellings{"tensor", "channel", "gN (a multiple of 8)", "block128"};
    std::vector<std::string_view> options;
    std::ranges::transform(family.options, std::back_inserter(options),
                           [&](Granularity option) { return spellings[static_cast<std::size_t>(option)]; });
    if (findMix(family.name)) {
        options.emplace_back("pure");
    } else if (info(family.element).isInteger()) {
        options.emplace_back("asym");
    }
    return options.empty() ? "no options" : listOf(options, SIZE_MAX);
}

} // namespace

std::span<const SchemeFamily> schemeFamilies() {
    using enum Granularity;
    // clang-format off
    static const std::vector<SchemeFamily> families = withGgml({
        {"int8",  "8-bit integers",                     DType::I8,       ScaleRule::Linear,     Channel, 0,   {Channel, Group},         Fit::MinMax},
        {"fp8",   "8-bit floats (E4M3)",                DType::F8E4M3FN, ScaleRule::Linear,     Channel, 0,   {Channel, Tensor, Block}, Fit::MinMax},
        {"mxfp8", "8-bit floats, an exponent in 32",    DType::F8E4M3FN, ScaleRule::PowerOfTwo, Group,   32,  {},                       Fit::MinMax},
        {"int4",  "4-bit integers in groups",           DType::I4,       ScaleRule::Linear,     Group,   128, {Group, Channel},         Fit::Search},
        {"nvfp4", "4-bit floats, an 8-bit scale in 16", DType::F4E2M1,   ScaleRule::TwoLevel,   Group,   16,  {},                       Fit::Search},
        {"mxfp4", "4-bit floats, an exponent in 32",    DType::F4E2M1,   ScaleRule::PowerOfTwo, Group,   32,  {},                       Fit::MinMax},
    });
    // clang-format on
    return families;
}

std::span<const Fit> allFits() {
    static constexpr std::array fits{Fit::MinMax, Fit::Search, Fit::Tuned};
    return fits;
}

std::string_view nameOf(Fit fit) {
    constexpr std::array names{"minmax", "search", "tuned"};
    return names[static_cast<std::size_t>(fit)];
}

Fit parseFit(std::string_view name) {
    for (const Fit fit : allFits()) {
        if (name == nameOf(fit)) {
            return fit;
        }
    }
    fail("unknown fit \"{}\"; use minmax, search or tuned", name);
}

Scheme Scheme::parse(std::string_view text) {
    const std::string lower = lowerCase(text);
    const std::vector<std::string_view> words = split(lower, ":");
    const auto families = schemeFamilies();
    const auto family = std::ranges::find(families, words.front(), &SchemeFamily::name);
    if (family == families.end()) {
        std::vector<std::string_view> names;
        std::ranges::transform(families, std::back_inserter(names), &SchemeFamily::name);
        fail("unknown scheme \"{}\"; use one of {}", text, listOf(names, SIZE_MAX));
    }
    Scheme scheme{&*family, family->granularity, family->size};
    scheme.isSizeFree = family->granularity == Granularity::Group && !family->options.empty();
    for (const std::string_view option : std::span(words).subspan(1)) {
        if (!applyOption(scheme, option)) {
            fail("{} has no option \"{}\"; it takes {}", family->name, option, describeOptions(*family));
        }
    }
    return scheme;
}

std::vector<Scheme> parseSchemes(std::initializer_list<std::string_view> spellings) {
    std::vector<Scheme> schemes;
    std::ranges::transform(spellings, std::back_inserter(schemes), Scheme::parse);
    return schemes;
}

std::string Scheme::name() const {
    std::string text(family->name);
    if (granularity == Granularity::Tensor) {
        text += ":tensor";
    } else if (granularity == Granularity::Block) {
        text += fmt::format(":block{}", size);
    } else if (granularity == Granularity::Group && !family->options.empty() && !isSizeFree) {
        text += fmt::format(":g{}", size);
    } else if (granularity != family->granularity) {
        text += ":channel";
    }
    return text + (asymmetric ? ":asym" : "") + (isPure ? ":pure" : "");
}

DType Scheme::element() const {
    return family->element;
}

} // namespace ingot
