#pragma once

#include "core/kernels/float_span.h"

namespace ingot::kernels {

/// One scale, and perhaps a zero point, for each `size` values in a row. The last group may be short.
struct Groups {
    std::size_t size = 1;
    const float* scales = nullptr;
    const float* zeros = nullptr;

    /// The same scales from one of them on, each for `newSize` values.
    [[nodiscard]] Groups from(std::size_t first, std::size_t newSize = 1) const {
        return {newSize, scales + first, zeros ? zeros + first : nullptr};
    }
};

/// The values that a type can take.
struct Levels {
    explicit Levels(DType type);

    DType type;
    float low;
    float high;
    bool isInteger;
    int mantissaBits;
    float leastNormal; ///< Below it, a float's levels are evenly spaced.
};

void divide(std::span<float> values, float divisor);
/// code -> (code - zero) * scale
void dequantize(std::span<float> codes, const Groups& groups);
/// value -> the level nearest to value / scale + zero, a byte each: a float's bits, or an integer less the even `bias`.
void quantize(FloatSpan values, const Groups& groups, const Levels& levels, float bias, std::byte* out);
/// How many values have value / scale + zero outside [low, high].
std::size_t countOutside(FloatSpan values, const Groups& groups, float low, float high);

} // namespace ingot::kernels
