#pragma once

#include "core/blocks/code_books.h"
#include "core/blocks/layouts.h"

/// The blocks that are only read. Each gives its scales, and either its codes or the integers that the scales multiply.
namespace ingot::blocks {

struct Q8One : OneScale {
    static constexpr Grid grid{32, 32};
    void getLevels(std::int8_t* out) const { std::ranges::copy(levels, out); }

    Half sum;
    std::array<std::int8_t, 32> levels;
};

struct Q8K {
    static constexpr Grid grid{256, 256};
    void getLevels(std::int8_t* out) const { std::ranges::copy(levels, out); }
    void getScales(float* scales, float* /*offsets*/) const { *scales = std::bit_cast<float>(scale); }

    Packed<4> scale;
    std::array<std::int8_t, 256> levels;
    Packed<32> sums;
};

struct Q1Zero : OneScale {
    static constexpr Grid grid{128, 128};
    void getLevels(std::int8_t* out) const {
        std::ranges::transform(numbersOf(signs), out, [](int bit) { return 2 * bit - 1; });
    }

    BitPlane<128, 1, 1> signs;
};

struct Q2Zero : OneScale {
    static constexpr Grid grid{64, 64};
    void getLevels(std::int8_t* out) const {
        std::ranges::transform(numbersOf(pairs), out, [](int code) { return code - 1; });
    }

    BitPlane<64, 2, 1> pairs;
};

struct Nvfp4 {
    static constexpr Grid grid{64, 16, Spacing::Fp4, 4};
    [[nodiscard]] auto codes() const { return numbersOf(nibbles); }
    /// ggml ignores the sign of an e4m3, and takes its positive NaN for zero. Moved into an f16, it is 256 times too
    /// small, and fp4Levels are doubled.
    void getScales(float* scales, float* /*offsets*/) const {
        std::ranges::transform(groupScales, scales,
                               [](unsigned bits) { return bits == 0x7F ? 0 : halfValue((bits & 0x7FU) << 7U) * 128; });
    }

    Packed<4> groupScales;
    BitPlane<64, 4, 8> nibbles;
};

/// Eight magnitudes, each negated if its bit of `signs` is set. None is zero, so no carry leaves its byte.
inline void putSigned(std::uint64_t magnitudes, std::uint32_t signs, std::int8_t* out) {
    const std::uint64_t negated = spreadBits(static_cast<std::uint8_t>(signs));
    const std::uint64_t levels = (magnitudes ^ negated * 0xFF) + negated;
    std::memcpy(out, &levels, sizeof levels);
}

/// Seven signs are stored, and the eighth makes the number of negative ones even.
inline std::uint32_t withParity(std::uint32_t bits) {
    const std::uint32_t seven = bits & 0x7FU;
    return seven | (0x6996U >> ((seven ^ seven >> 4U) & 15U) & 1U) << 7U;
}

/// The IQ types' multipliers are the odd numbers.
inline float oddMultiple(float unit, std::uint32_t multiplier) {
    return unit * static_cast<float>(2 * multiplier + 1);
}

template <std::size_t Count>
void oddMultiples(float unit, const BitPlane<Count, 4, 1>& multipliers, float* out) {
    std::ranges::transform(numbersOf(multipliers), out, [=](auto multiplier) { return oddMultiple(unit, multiplier); });
}

/// The signs of 32 values, and their multiplier.
struct SignsAndMultiplier : Word<std::uint32_t> {
    [[nodiscard]] std::uint32_t signs(std::size_t eight) const { return withParity(get() >> (7 * eight)); }
    [[nodiscard]] float scale(float unit) const { return oddMultiple(unit, get() >> 28U); }
};

struct Iq2Xxs {
    static constexpr Grid grid{256, 32};
    void getLevels(std::int8_t* out) const {
        for (std::size_t i = 0; i < 32; ++i) {
            const Group& group = groups[i / 4];
            putSigned(iq2XxsBook[group.entries[i % 4]], group.rest.signs(i % 4), out + 8 * i);
        }
    }
    void getScales(float* scales, float* /*offsets*/) const {
        std::ranges::transform(groups, scales, [&](const Group& group) { return group.rest.scale(scale.value() / 8); });
    }

    struct Group {
        Packed<4> entries;
        SignsAndMultiplier rest;
    };
    Half scale;
    std::array<Group, 8> groups;
};

struct Iq2Xs {
    static constexpr Grid grid{256, 16};
    void getLevels(std::int8_t* out) const {
        for (std::size_t i = 0; i < 32; ++i) {
            const std::uint32_t word = entriesAndSigns[i].get();
            putSigned(iq2XsBook[word & 511U], withParity(word >> 9U), out + 8 * i);
        }
    }
    void getScales(float* scales, float* /*offsets*/) const { oddMultiples(scale.value() / 8, multipliers, scales); }

    Half scale;
    std::array<Word<std::uint16_t>, 32> entriesAndSigns;
    BitPlane<16, 4, 1> multipliers;
};

struct Iq2S {
    static constexpr Grid grid{256, 16};
    void getLevels(std::int8_t* out) const {
        const auto high = numbersOf(highEntries);
        for (std::size_t i = 0; i < 32; ++i) {
            putSigned(iq2SBook[lowEntries[i] + 256U * high[i]], signs[i], out + 8 * i);
        }
    }
    void getScales(float* scales, float* /*offsets*/) const { oddMultiples(scale.value() / 8, multipliers, scales); }

    Half scale;
    Packed<32> lowEntries;
    Packed<32> signs;
    BitPlane<32, 2, 1> highEntries;
    BitPlane<16, 4, 1> multipliers;
};

struct Iq3Xxs {
    static constexpr Grid grid{256, 32};
    void getLevels(std::int8_t* out) const {
        for (std::size_t i = 0; i < 32; ++i) {
            putSigned(iq3XxsBook[entries[2 * i]] | iq3XxsBook[entries[2 * i + 1]] << 32U, groups[i / 4].signs(i % 4),
                      out + 8 * i);
        }
    }
    void getScales(float* scales, float* /*offsets*/) const {
        std::ranges::transform(groups, scales, [&](const auto& group) { return group.scale(scale.value() / 4); });
    }

    Half scale;
    Packed<64> entries;
    std::array<SignsAndMultiplier, 8> groups;
};

struct Iq3S {
    static constexpr Grid grid{256, 32};
    void getLevels(std::int8_t* out) const {
        const auto high = numbersOf(highEntries);
        const auto entry = [&](std::size_t i) { return iq3SBook[lowEntries[i] + 256U * high[i]]; };
        for (std::size_t i = 0; i < 32; ++i) {
            putSigned(entry(2 * i) | entry(2 * i + 1) << 32U, signs[i], out + 8 * i);
        }
    }
    void getScales(float* scales, float* /*offsets*/) const { oddMultiples(scale.value(), multipliers, scales); }

    Half scale;
    Packed<64> lowEntries;
    BitPlane<64, 1, 1> highEntries;
    Packed<32> signs;
    BitPlane<8, 4, 1> multipliers;
};

/// Eight of -1, 0 and 1, all moved up or down by an eighth. They are given in eighths.
inline void putShifted(std::uint32_t entry, bool down, std::int8_t* out) {
    std::ranges::transform(std::bit_cast<Packed<8>>(iq1Book[entry]), out,
                           [=](int eighths) { return eighths - (down ? 9 : 7); });
}

struct Iq1S {
    static constexpr Grid grid{256, 32};
    void getLevels(std::int8_t* out) const {
        for (std::size_t i = 0; i < 32; ++i) {
            const std::uint32_t group = groups[i / 4].get();
            putShifted(lowEntries[i] | (group >> (3 * (i % 4)) & 7U) << 8U, group >= 0x8000, out + 8 * i);
        }
    }
    void getScales(float* scales, float* /*offsets*/) const {
        std::ranges::transform(groups, scales,
                               [&](auto group) { return oddMultiple(scale.value() / 8, group.get() >> 12U & 7U); });
    }

    Half scale;
    Packed<32> lowEntries;
    /// Three more bits for each of four entries, a multiplier of three bits, and the direction of the shift.
    std::array<Word<std::uint16_t>, 8> groups;
};

struct Iq1M {
    static constexpr Grid grid{256, 16};
    void getLevels(std::int8_t* out) const {
        const auto high = numbersOf(highEntriesAndShifts);
        for (std::size_t i = 0; i < 32; ++i) {
            putShifted(lowEntries[i] | (high[i] & 7U) << 8U, high[i] >= 8, out + 8 * i);
        }
    }
    void getScales(float* scales, float* /*offsets*/) const {
        std::uint32_t scale = 0;
        for (std::size_t i = 0; i < 4; ++i) {
            scale |= multipliers[i].get() >> 12U << (4 * i);
        }
        for (std::size_t i = 0; i < 16; ++i) {
            scales[i] = oddMultiple(halfValue(scale) / 8, multipliers[i / 4].get() >> (3 * (i % 4)) & 7U);
        }
    }

    Packed<32> lowEntries;
    BitPlane<32, 4, 1> highEntriesAndShifts;
    /// Four multipliers of three bits, and a nibble of the block's f16 scale.
    std::array<Word<std::uint16_t>, 4> multipliers;
};

} // namespace ingot::blocks
