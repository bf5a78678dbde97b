#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot::kernels {

/// Spreads a stream of elements of fewer than 8 bits, lowest bits first, to one a byte.
void unpack(int bits, const std::byte* in, std::span<std::byte> out);
/// The reverse, for 4 bits. An odd count leaves the last high nibble zero.
void packNibbles(std::span<const std::byte> in, std::byte* out);
/// Takes the field at `shift` out of each word.
void extractField(const std::uint32_t* words, int shift, int bits, std::span<std::byte> out);

/// The reverse, into words whose field is zero.
void insertField(std::span<const std::byte> in, int shift, int bits, std::uint32_t* words);

/// Swaps the two nibbles of each byte.
void swapNibbles(std::span<std::byte> pairs);
/// Puts the nibbles of each 32-bit word from the order 0 2 4 6 1 3 5 7 into their own.
void interleaveNibbles(std::span<std::byte> words);

} // namespace ingot::kernels
