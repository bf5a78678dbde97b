#pragma once

#include "core/blocks/fields.h"
#include "core/blocks/grid.h"

#include <algorithm>

/// The blocks that are both read and written. Each gives its grid, and moves its codes and scales in and out.
namespace ingot::blocks {

/// A block that is a single group under an f16 scale.
struct OneScale {
    void getScales(float* scales, float* /*offsets*/) const { *scales = scale.value(); }
    void setScales(const BlockScales& from) { scale.set(from.scale); }

    Half scale;
};

struct OneScaleAndOffset {
    void getScales(float* scales, float* offsets) const {
        *scales = scale.value();
        *offsets = offset.value();
    }
    void setScales(const BlockScales& from) {
        scale.set(from.scale);
        offset.set(from.offset);
    }

    Half scale;
    Half offset;
};

/// An e8m0, halved since fp4Levels are doubled.
struct OneExponent {
    void getScales(float* scales, float* /*offsets*/) const {
        *scales = std::bit_cast<float>(exponent < 2 ? 0x00200000U << exponent : (exponent - 1U) << 23U);
    }
    void setScales(const BlockScales& from) { exponent = static_cast<std::uint8_t>(from.scale); }

    std::uint8_t exponent;
};

template <typename Scales, Spacing Levels>
struct FourBits : Scales {
    static constexpr Grid grid{32, 32, Levels, 4};
    [[nodiscard]] auto codes() const { return numbersOf(nibbles); }
    void setCodes(const std::uint8_t* from) { setNumbers(from, nibbles); }

    BitPlane<32, 4, 16> nibbles;
};

template <typename Scales, Spacing Levels>
struct FiveBits : Scales {
    static constexpr Grid grid{32, 32, Levels, 5};
    [[nodiscard]] auto codes() const { return numbersOf(low, high); }
    void setCodes(const std::uint8_t* from) { setNumbers(from, low, high); }

    BitPlane<32, 1, 1, 4> high;
    BitPlane<32, 4, 16> low;
};

using Q4Zero = FourBits<OneScale, Spacing::Centered>;
using Q4One = FourBits<OneScaleAndOffset, Spacing::Offset>;
using Q5Zero = FiveBits<OneScale, Spacing::Centered>;
using Q5One = FiveBits<OneScaleAndOffset, Spacing::Offset>;
using Iq4Nl = FourBits<OneScale, Spacing::Iq4>;
using Mxfp4 = FourBits<OneExponent, Spacing::Fp4>;

/// Turns bytes in two's complement into ones that count from -128, and back.
template <std::size_t Count>
Packed<Count> flipTopBits(const std::uint8_t* bytes) {
    Packed<Count> flipped;
    std::transform(bytes, bytes + Count, flipped.begin(), [](std::uint8_t byte) { return byte ^ 0x80U; });
    return flipped;
}

struct Q8Zero : OneScale {
    static constexpr Grid grid{32, 32, Spacing::Centered, 8};
    [[nodiscard]] auto codes() const { return flipTopBits<32>(bytes.data()); }
    void setCodes(const std::uint8_t* from) { bytes = flipTopBits<32>(from); }

    Packed<32> bytes;
};

/// out[i] = unit * (multipliers[i] - zero)
template <std::size_t Count>
void multiply(float unit, const Packed<Count>& multipliers, int zero, float* out) {
    for (std::size_t i = 0; i < Count; ++i) {
        out[i] = unit * static_cast<float>(multipliers[i] - zero);
    }
}

struct Q2K {
    static constexpr Grid grid{256, 16, Spacing::Offset, 2, 4};
    [[nodiscard]] auto codes() const { return numbersOf(pairs); }
    void setCodes(const std::uint8_t* from) { setNumbers(from, pairs); }

    void getScales(float* scales, float* offsets) const {
        for (std::size_t i = 0; i < multipliers.size(); ++i) {
            scales[i] = scale.value() * static_cast<float>(multipliers[i] & 15U);
            offsets[i] = -offset.value() * static_cast<float>(multipliers[i] >> 4U);
        }
    }
    void setScales(const BlockScales& from) {
        scale.set(from.scale);
        offset.set(from.offset);
        for (std::size_t i = 0; i < multipliers.size(); ++i) {
            multipliers[i] = static_cast<std::uint8_t>(from.scaleMultipliers[i] | from.offsetMultipliers[i] << 4U);
        }
    }

    Packed<16> multipliers;
    BitPlane<256, 2, 32> pairs;
    Half scale;
    Half offset;
};

struct Q3K {
    static constexpr Grid grid{256, 16, Spacing::Centered, 3, 6};
    [[nodiscard]] auto codes() const { return numbersOf(low, high); }
    void setCodes(const std::uint8_t* from) { setNumbers(from, low, high); }

    void getScales(float* scales, float* /*offsets*/) const {
        multiply(scale.value(), numbersOf(lowMultipliers, highMultipliers), 32, scales);
    }
    void setScales(const BlockScales& from) {
        scale.set(from.scale);
        setNumbers(from.scaleMultipliers.data(), lowMultipliers, highMultipliers);
    }

    BitPlane<256, 1, 32, 2> high;
    BitPlane<256, 2, 32> low;
    BitPlane<16, 4, 8> lowMultipliers;
    BitPlane<16, 2, 4, 4> highMultipliers;
    Half scale;
};

/// Eight scales and offsets of six bits. The first four of each have a byte. The others have a nibble, and the two bits
/// that those bytes leave.
struct SixBitScales {
    void getScales(float* scales, float* offsets) const {
        multiply(scale.value(), join(firstScales, 0), 0, scales);
        multiply(-offset.value(), join(firstOffsets, 4), 0, offsets);
    }
    void setScales(const BlockScales& from) {
        scale.set(from.scale);
        offset.set(from.offset);
        const auto& scales = from.scaleMultipliers;
        const auto& offsets = from.offsetMultipliers;
        for (std::size_t i = 0; i < 4; ++i) {
            firstScales[i] = static_cast<std::uint8_t>(scales[i] | scales[i + 4] >> 4U << 6U);
            firstOffsets[i] = static_cast<std::uint8_t>(offsets[i] | offsets[i + 4] >> 4U << 6U);
            nibbles[i] = static_cast<std::uint8_t>((scales[i + 4] & 15U) | (offsets[i + 4] & 15U) << 4U);
        }
    }
    [[nodiscard]] Packed<8> join(const Packed<4>& first, unsigned nibbleShift) const {
        Packed<8> all;
        for (std::size_t i = 0; i < 4; ++i) {
            all[i] = first[i] & 63U;
            all[i + 4] = static_cast<std::uint8_t>((nibbles[i] >> nibbleShift & 15U) | first[i] >> 6U << 4U);
        }
        return all;
    }

    Half scale;
    Half offset;
    Packed<4> firstScales;
    Packed<4> firstOffsets;
    Packed<4> nibbles;
};

struct Q4K : SixBitScales {
    static constexpr Grid grid{256, 32, Spacing::Offset, 4, 6};
    [[nodiscard]] auto codes() const { return numbersOf(low); }
    void setCodes(const std::uint8_t* from) { setNumbers(from, low); }

    BitPlane<256, 4, 32> low;
};

struct Q5K : SixBitScales {
    static constexpr Grid grid{256, 32, Spacing::Offset, 5, 6};
    [[nodiscard]] auto codes() const { return numbersOf(low, high); }
    void setCodes(const std::uint8_t* from) { setNumbers(from, low, high); }

    BitPlane<256, 1, 32, 4> high;
    BitPlane<256, 4, 32> low;
};

struct Q6K {
    static constexpr Grid grid{256, 16, Spacing::Centered, 6, 8};
    [[nodiscard]] auto codes() const { return numbersOf(low, high); }
    void setCodes(const std::uint8_t* from) { setNumbers(from, low, high); }

    void getScales(float* scales, float* /*offsets*/) const {
        multiply(scale.value(), flipTopBits<16>(multipliers.data()), 128, scales);
    }
    void setScales(const BlockScales& from) {
        scale.set(from.scale);
        multipliers = flipTopBits<16>(from.scaleMultipliers.data());
    }

    BitPlane<256, 4, 64> low;
    BitPlane<256, 2, 32, 4> high;
    Packed<16> multipliers;
    Half scale;
};

struct Iq4Xs {
    static constexpr Grid grid{256, 32, Spacing::Iq4, 4, 6};
    [[nodiscard]] auto codes() const { return numbersOf(nibbles); }
    void setCodes(const std::uint8_t* from) { setNumbers(from, nibbles); }

    void getScales(float* scales, float* /*offsets*/) const {
        multiply(scale.value(), numbersOf(lowMultipliers, highMultipliers), 32, scales);
    }
    void setScales(const BlockScales& from) {
        scale.set(from.scale);
        setNumbers(from.scaleMultipliers.data(), lowMultipliers, highMultipliers);
    }

    Half scale;
    BitPlane<8, 2, 1, 4> highMultipliers;
    BitPlane<8, 4, 1> lowMultipliers;
    BitPlane<256, 4, 16> nibbles;
};

} // namespace ingot::blocks
