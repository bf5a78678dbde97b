#pragma once

#include "core/kernels/groups.h"
#include "core/quant/scheme.h"

#include <functional>

namespace ingot {

/// For each block, the least and greatest of its values and zero.
struct Ranges {
    explicit Ranges(std::size_t blocks) : low(blocks), high(blocks) {}

    std::vector<float> low;
    std::vector<float> high;
};

/// For each block, its scale and zero point.
struct Scales {
    std::vector<float> stored;    ///< Exactly representable in the scales' type.
    std::vector<float> effective; ///< What codes are multiplied by: `stored` over the tensor's divisor.
    std::vector<float> zeros;     ///< Empty for a symmetric scheme.

    [[nodiscard]] kernels::Groups groups(std::size_t size, std::size_t firstBlock) const {
        return {size, &effective[firstBlock], zeros.empty() ? nullptr : &zeros[firstBlock]};
    }
};

/// Chooses scales for blocks. It sees no values, only their ranges and the errors that it asks for.
class Fitter {
public:
    /// Fills in the squared error of every block, for each candidate in turn.
    using Measure = std::function<void(std::span<const Scales> candidates, std::span<float> errors)>;

    Fitter(const Scheme& scheme, DType scaleType, bool signedScales, float divisor);

    [[nodiscard]] const kernels::Levels& levels() const { return levels_; }

    /// The scales that map each range onto the codes.
    [[nodiscard]] Scales minMax(const Ranges& ranges) const;
    /// Tries narrower and wider ranges in rounds, each around the best so far. No block does worse than by minMax().
    [[nodiscard]] Scales search(const Ranges& ranges, const Measure& measure) const;

    /// The tensor-wide divisor of a two-level scheme, which makes the largest scale the largest of its type.
    static float divisorFor(float largestMagnitude, const Scheme& scheme, DType scaleType);

private:
    /// Factors for the two ends of a range.
    struct Stretch {
        float low = 1;
        float high = 1;
    };

    [[nodiscard]] std::vector<std::vector<Stretch>> rounds() const;
    [[nodiscard]] Scales scalesFor(const Ranges& ranges, Stretch stretch) const;
    void roundToStored(std::span<float> scales) const;

    Scheme scheme_;
    DType scaleType_;
    bool signedScales_;
    float divisor_;
    kernels::Levels levels_;
};

} // namespace ingot
