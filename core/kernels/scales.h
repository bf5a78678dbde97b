#pragma once

#include "core/kernels/groups.h"

namespace ingot::kernels {

/// How a block's range of values is laid over the codes.
enum class Mapping : std::uint8_t {
    Symmetric,  ///< The largest magnitude goes to half of the codes' range.
    Signed,     ///< The value furthest from zero goes to the lowest code, so a scale may be negative.
    Asymmetric, ///< The two ends go to the two ends, with a zero point.
    PowerOfTwo, ///< The largest magnitude goes to the codes' top octave: for four-bit floats, between 3.5 and 7.
};

struct ScaleFormula {
    Mapping mapping;
    Levels codes;
    Levels scales;
    float divisor; ///< What every stored scale is divided by.
};

/// Factors for the two ends of a range.
struct ClipRatio {
    float low = 1;
    float high = 1;
};

/// For some blocks, the ends of their ranges.
struct Ends {
    std::size_t count;
    const float* low;
    const float* high;
};

/// Gives each block's clipped range a scale that its type can hold and that is not zero. `effective` is that over the
/// divisor, and `zeros` is filled only by an asymmetric mapping.
void chooseScales(const ScaleFormula& formula, Ends ends, ClipRatio ratio, float* stored, float* effective,
                  float* zeros);

/// For each candidate in turn, the squared error of quantizing each run of `length` values, given as strips (see
/// transpose.h). Each lane sums its own run, so the result does not depend on the width of the vectors.
/// `weights` is null, or strips of a factor for each value's squared error.
void measureRuns(std::span<const float> strips, std::size_t length, std::span<const Groups> candidates,
                 const Levels& levels, float* errors, const float* weights = nullptr);

/// `errors` has each block's under each ratio in turn. Where the first least of them is below `least`, sets `least`
/// to it, and multiplies the block's range by that one.
void keepBest(std::span<const ClipRatio> ratios, const float* errors, std::span<float> least, float* low, float* high);

} // namespace ingot::kernels
