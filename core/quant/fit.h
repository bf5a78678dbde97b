#pragma once

#include "core/kernels/scales.h"
#include "core/quant/scheme.h"

#include <functional>

namespace ingot {

/// For each block, the least and greatest of its values and zero.
struct Ranges {
    explicit Ranges(std::size_t blocks) : low(blocks), high(blocks) {}

    [[nodiscard]] kernels::Ends ends() const { return {low.size(), low.data(), high.data()}; }

    std::vector<float> low;
    std::vector<float> high;
};

/// For each block, its scale and zero point.
struct Scales {
    Scales() = default;
    Scales(std::size_t blocks, bool hasZeros) : stored(blocks), effective(blocks), zeros(hasZeros ? blocks : 0) {}

    [[nodiscard]] kernels::Groups groups() const {
        return {1, effective.data(), zeros.empty() ? nullptr : zeros.data()};
    }

    std::vector<float> stored;    ///< Exactly representable in the scales' type.
    std::vector<float> effective; ///< What codes are multiplied by: `stored` over the tensor's divisor.
    std::vector<float> zeros;     ///< Empty for a symmetric scheme.
};

/// Chooses scales for blocks. It sees no values, only their ranges and the errors that it asks for.
class Fitter {
public:
    /// Adds up the squared error of every block, for each candidate in turn.
    using Measure = std::function<void(std::span<const kernels::Groups> candidates, std::span<float> errors)>;

    Fitter(const Scheme& scheme, DType scaleType, bool signedScales, float divisor);

    [[nodiscard]] const kernels::Levels& levels() const { return formula_.codes; }
    /// The scales that map each range onto the codes.
    [[nodiscard]] Scales minMax(const Ranges& ranges) const;
    /// Tries narrower and wider ranges in rounds, each around the best so far. No block does worse than by minMax().
    [[nodiscard]] Scales search(const Ranges& ranges, const Measure& measure) const;

    /// The tensor-wide divisor of a two-level scheme, which makes the largest scale the largest of its type.
    static float divisorFor(float largestMagnitude, const Scheme& scheme, DType scaleType);

private:
    Scheme scheme_;
    kernels::ScaleFormula formula_;
};

} // namespace ingot
