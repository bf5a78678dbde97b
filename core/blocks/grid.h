#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ingot::blocks {

inline constexpr std::size_t largestBlock = 256;
inline constexpr std::size_t leastGroup = 16;
inline constexpr std::size_t mostGroups = largestBlock / leastGroup;

inline constexpr std::array<std::int8_t, 16> iq4Levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                                       1,    13,   25,  38,  53,  69,  89,  113};
/// Twice the values of e2m1, which makes them integers.
inline constexpr std::array<std::int8_t, 16> fp4Levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

enum class Spacing : std::uint8_t {
    Centered, ///< Integers about zero.
    Offset,   ///< Integers from zero up, with an offset for each group.
    Iq4,
    Fp4, ///< Its scale is a power of two.
};

/// The values that a block can hold, whatever the order of its bits.
struct Grid {
    std::size_t blockSize;
    std::size_t groupSize;
    Spacing spacing = Spacing::Centered;
    int bits = 0;
    /// With several groups in a block, a group's scale is the block's times an integer of this many bits, and so is its
    /// offset. The integers are signed unless there are offsets.
    int multiplierBits = 0;

    [[nodiscard]] constexpr std::size_t groups() const { return blockSize / groupSize; }
    [[nodiscard]] constexpr bool hasOffsets() const { return spacing == Spacing::Offset; }

    [[nodiscard]] constexpr bool hasTable() const { return spacing == Spacing::Iq4 || spacing == Spacing::Fp4; }
    [[nodiscard]] constexpr const auto& table() const { return spacing == Spacing::Iq4 ? iq4Levels : fp4Levels; }

    [[nodiscard]] constexpr std::int8_t level(std::uint8_t code) const {
        if (hasTable()) {
            return table()[code];
        }
        return static_cast<std::int8_t>(hasOffsets() ? code : code - (1 << (bits - 1)));
    }
};

/// The scales of one block, before they are packed.
struct BlockScales {
    using Multipliers = std::array<std::uint8_t, mostGroups>;

    std::uint16_t scale; ///< The bits of an f16, or for Spacing::Fp4 of an e8m0.
    std::uint16_t offset;
    /// Signed ones count from the lowest. Those of the offsets are subtracted.
    Multipliers scaleMultipliers;
    Multipliers offsetMultipliers;
};

} // namespace ingot::blocks
