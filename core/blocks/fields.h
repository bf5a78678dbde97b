#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

/// What blocks are made of. Every field is bytes, so that a block may lie at any address.
namespace ingot::blocks {

template <std::size_t Count>
using Packed = std::array<std::uint8_t, Count>;

/// A little-endian integer.
template <typename Integer>
struct Word {
    [[nodiscard]] std::uint32_t get() const { return std::bit_cast<Integer>(bytes); }
    void set(std::uint32_t value) { bytes = std::bit_cast<decltype(bytes)>(static_cast<Integer>(value)); }

    Packed<sizeof(Integer)> bytes;
};

inline float halfValue(std::uint32_t bits) {
    const std::uint32_t magnitude = bits & 0x7FFFU;
    const std::uint32_t rebias = magnitude < 0x7C00U ? 112U << 23U : 224U << 23U;
    const std::uint32_t wide = magnitude < 0x400U
                                   ? std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F)
                                   : (magnitude << 13U) + rebias;
    return std::bit_cast<float>(wide | (bits & 0x8000U) << 16U);
}

struct Half : Word<std::uint16_t> {
    [[nodiscard]] float value() const { return halfValue(get()); }
};

inline constexpr std::uint64_t oneInEachByte = 0x0101010101010101;

/// Moves each of eight bits to the bottom of a byte of its own.
inline std::uint64_t spreadBits(std::uint8_t bits) {
    return ((bits * oneInEachByte & 0x8040201008040201) + 0x7F * oneInEachByte) >> 7U & oneInEachByte;
}

/// `Bits` bits of each of `Count` numbers, from their bit `Shift` up. They are packed the way vectors unpack them:
/// `Run` numbers lie in the lowest bits of `Run` bytes, and the next `Run` in the bits above, until those bytes are
/// full.
template <std::size_t Count, unsigned Bits, std::size_t Run, unsigned Shift = 0>
struct BitPlane {
    static constexpr std::size_t perByte = 8 / Bits;
    static constexpr unsigned mask = (1U << Bits) - 1;

    /// The lowest plane sets the numbers, and any other adds its bits to them.
    void read(std::uint8_t* __restrict numbers) const {
        for (std::size_t first = 0; first < bytes.size(); first += Run) {
            for (unsigned field = 0; field < perByte; ++field, numbers += Run) {
#pragma GCC unroll 1 // Unrolled first, this loop would not be vectorized.
                for (std::size_t i = 0; i < Run; ++i) {
                    const unsigned bits = (bytes[first + i] >> (field * Bits) & mask) << Shift;
                    numbers[i] = static_cast<std::uint8_t>(Shift == 0 ? bits : numbers[i] | bits);
                }
            }
        }
    }

    void write(const std::uint8_t* __restrict numbers) {
        for (std::size_t first = 0; first < bytes.size(); first += Run, numbers += Run * perByte) {
#pragma GCC unroll 1
            for (std::size_t i = 0; i < Run; ++i) {
                unsigned byte = 0;
                for (unsigned field = 0; field < perByte; ++field) {
                    byte |= (numbers[field * Run + i] >> Shift & mask) << (field * Bits);
                }
                bytes[first + i] = static_cast<std::uint8_t>(byte);
            }
        }
    }

    Packed<Count / perByte> bytes;
};

/// Single bits in their order, which a multiplication moves eight at a time.
template <std::size_t Count, unsigned Shift>
struct BitPlane<Count, 1, 1, Shift> {
    void read(std::uint8_t* numbers) const {
        for (std::size_t i = 0; i < bytes.size(); ++i) {
            const std::uint64_t eight = (Shift == 0 ? 0 : loadEight(numbers + 8 * i)) | spreadBits(bytes[i]) << Shift;
            std::memcpy(numbers + 8 * i, &eight, sizeof eight);
        }
    }

    void write(const std::uint8_t* numbers) {
        for (std::size_t i = 0; i < bytes.size(); ++i) {
            bytes[i] = static_cast<std::uint8_t>(
                (loadEight(numbers + 8 * i) >> Shift & oneInEachByte) * 0x0102040810204080 >> 56U);
        }
    }

    static std::uint64_t loadEight(const std::uint8_t* numbers) {
        std::uint64_t eight = 0;
        std::memcpy(&eight, numbers, sizeof eight);
        return eight;
    }

    Packed<Count / 8> bytes;
};

/// The numbers whose bits lie in these planes, of which the lowest comes first.
template <std::size_t Count, unsigned Bits, std::size_t Run, typename... Higher>
Packed<Count> numbersOf(const BitPlane<Count, Bits, Run>& lowest, const Higher&... higher) {
    Packed<Count> numbers;
    lowest.read(numbers.data());
    (higher.read(numbers.data()), ...);
    return numbers;
}

template <typename... Planes>
void setNumbers(const std::uint8_t* numbers, Planes&... planes) {
    (planes.write(numbers), ...);
}

} // namespace ingot::blocks
