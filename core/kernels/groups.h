#pragma once

#include "core/dtype/dtype.h"

namespace ingot::kernels {

/// One scale, and perhaps a zero point, for each `size` values in a row. The last group may be short.
struct Groups {
    std::size_t size = 1;
    const float* scales = nullptr;
    const float* zeros = nullptr;
};

/// The values that codes can take.
struct Levels {
    explicit Levels(const DTypeInfo& element);

    float low;
    float high;
    bool isInteger;
    int mantissaBits;
    float leastNormal; ///< Below it, a float's levels are evenly spaced.
};

/// code -> (code - zero) * scale
void dequantize(std::span<float> codes, const Groups& groups);
/// value -> value / scale + zero. Integer codes are rounded and clamped; narrow() does that for floats.
void quantize(std::span<float> values, const Groups& groups, const Levels& levels);
/// How many values have value / scale + zero outside [low, high].
std::size_t countOutside(std::span<const float> values, const Groups& groups, float low, float high);

/// Widens low[g] and high[g] to take in group g.
void extendRanges(std::span<const float> values, std::size_t size, float* low, float* high);

/// Adds to errors[c] the squared error of quantizing column c, which has one scale and zero point.
/// Each lane sums its own column, so the result does not depend on the width of the vectors.
void addColumnErrors(const float* values, std::size_t rows, std::size_t cols, const Groups& columns,
                     const Levels& levels, float* errors);

} // namespace ingot::kernels
