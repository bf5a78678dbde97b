#pragma once

#include "core/dtype/dtype.h"

#include <string>

namespace ingot {

/// What one scale covers.
enum class Granularity : std::uint8_t { Tensor, Channel, Group, Block };

/// How scales are chosen.
enum class Fit : std::uint8_t {
    MinMax, ///< From each block's extreme values.
    Search, ///< The candidate range with the least squared error.
    Tuned,  ///< By running the model on a text.
};

std::span<const Fit> allFits();

std::string_view nameOf(Fit fit);
/// Throws Error.
Fit parseFit(std::string_view name);

struct SchemeFamily;

/// A way to quantize, as `--quantize` spells it. It knows no file format.
struct Scheme {
    const SchemeFamily* family = nullptr;
    Granularity granularity = Granularity::Channel;
    std::uint32_t size = 0; ///< Of a group, or of a block's side.
    bool asymmetric = false;
    /// The spelling names no group, so a target may take a smaller one than `size` where that does not fit.
    bool isSizeFree = false;
    /// For llama.cpp: every weight gets this type, and none the type that the mix of this name would give it.
    bool isPure = false;

    /// Reads "int4", "int4:g32:asym", "fp8:block128". Throws Error, saying what is accepted.
    static Scheme parse(std::string_view text);
    /// The spelling that parse() reads back.
    [[nodiscard]] std::string name() const;
    /// The type of its codes: i8, i4, f8e4m3fn or f4e2m1.
    [[nodiscard]] DType element() const;
    bool operator==(const Scheme&) const = default;
};

std::vector<Scheme> parseSchemes(std::initializer_list<std::string_view> spellings);

/// How a family's scales follow from a block's largest magnitude.
enum class ScaleRule : std::uint8_t {
    Linear,     ///< A float that maps it to the end of the codes' range.
    TwoLevel,   ///< The same as an 8-bit float, over one float for the tensor.
    PowerOfTwo, ///< An exponent alone.
    Ggml,       ///< As the block type of that name has it, or each type of the mix.
};

/// A row of the scheme registry.
struct SchemeFamily {
    std::string_view name;
    std::string_view summary;
    DType element;
    ScaleRule scaleRule;
    Granularity granularity; ///< The default, with `size`.
    std::uint32_t size;
    std::vector<Granularity> options; ///< What a spelling may ask for instead.
    Fit defaultFit;
};

std::span<const SchemeFamily> schemeFamilies();

} // namespace ingot
