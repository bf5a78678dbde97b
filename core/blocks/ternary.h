#pragma once

#include "core/blocks/fields.h"
#include "core/blocks/grid.h"
#include "core/kernels/elements.h"

#include <algorithm>
#include <cmath>
#include <utility>

/// Blocks of minus one, zero and one times a scale, for models that were trained that way.
namespace ingot::blocks {

struct Ternary {
    static constexpr Grid grid{256, 256, Spacing::Centered, 2};
    static constexpr std::array<float, 3> levels{-1, 0, 1};

    /// By turns, rounds the values and makes the scale the mean of those that were not rounded to zero. Ternary values
    /// come back exactly.
    static void fit(const float* values, const float* importance, BlockScales& scales, std::uint8_t* codes) {
        constexpr int mostRounds = 4;
        constexpr float largestHalf = 65504;
        Floats magnitudes;
        Floats weights;
        for (std::size_t i = 0; i < grid.blockSize; ++i) {
            magnitudes[i] = std::abs(values[i]);
            weights[i] = importance ? importance[i] + 0x1p-50F : 1;
        }
        float scale = 0;
        for (int round = 0; round < mostRounds; ++round) {
            if (const float last = std::exchange(scale, meanAbove(scale / 2, magnitudes, weights)); scale == last) {
                break;
            }
        }
        scale = scale < largestHalf ? scale : largestHalf;
        kernels::narrow(std::span(&scale, 1), DType::F16, reinterpret_cast<std::byte*>(&scales.scale), true);
        const float threshold = halfValue(scales.scale) / 2;
        for (std::size_t i = 0; i < grid.blockSize; ++i) {
            codes[i] =
                static_cast<std::uint8_t>(1 + (values[i] > threshold ? 1 : 0) - (values[i] < -threshold ? 1 : 0));
        }
    }

private:
    using Floats = std::array<float, 256>;

    static float meanAbove(float threshold, const Floats& magnitudes, const Floats& weights) {
        Floats counted;
        Floats terms;
        for (std::size_t i = 0; i < terms.size(); ++i) {
            counted[i] = weights[i] * static_cast<float>(magnitudes[i] > threshold);
            terms[i] = counted[i] * magnitudes[i];
        }
        // Sums by halves vectorize, and are the same on every CPU.
        for (std::size_t half = terms.size() / 2; half > 0; half /= 2) {
            for (std::size_t i = 0; i < half; ++i) {
                counted[i] += counted[half + i];
                terms[i] += terms[half + i];
            }
        }
        return counted[0] > 0 ? terms[0] / counted[0] : 0;
    }
};

/// Each byte is a fraction of 256, whose first digits in base three are codes.
template <std::size_t Run, std::size_t Digits>
struct Trits {
    std::uint8_t* read(std::uint8_t* codes) const {
        Packed<Run> rest = bytes;
        for (std::size_t digit = 0; digit < Digits; ++digit) {
            for (std::uint8_t& fraction : rest) {
                *codes++ = static_cast<std::uint8_t>(fraction * 3 >> 8);
                fraction = static_cast<std::uint8_t>(fraction * 3);
            }
        }
        return codes;
    }

    const std::uint8_t* write(const std::uint8_t* codes) {
        for (std::size_t i = 0; i < Run; ++i) {
            unsigned number = 0;
            for (std::size_t digit = 0; digit < 5; ++digit) {
                number = 3 * number + (digit < Digits ? codes[digit * Run + i] : 0U);
            }
            bytes[i] = static_cast<std::uint8_t>((number * 256 + 242) / 243);
        }
        return codes + Run * Digits;
    }

    Packed<Run> bytes;
};

struct Tq1Zero : Ternary {
    [[nodiscard]] auto codes() const {
        Packed<256> all;
        last.read(middle.read(first.read(all.data())));
        return all;
    }
    void setCodes(const std::uint8_t* from) { last.write(middle.write(first.write(from))); }
    void getScales(float* scales, float* /*offsets*/) const { *scales = scale.value(); }
    void setScales(const BlockScales& from) { scale.set(from.scale); }

    Trits<32, 5> first;
    Trits<16, 5> middle;
    Trits<4, 4> last;
    Half scale;
};

struct Tq2Zero : Ternary {
    [[nodiscard]] auto codes() const { return numbersOf(pairs); }
    void setCodes(const std::uint8_t* from) { setNumbers(from, pairs); }
    void getScales(float* scales, float* /*offsets*/) const { *scales = scale.value(); }
    void setScales(const BlockScales& from) { scale.set(from.scale); }

    BitPlane<256, 2, 32> pairs;
    Half scale;
};

} // namespace ingot::blocks
