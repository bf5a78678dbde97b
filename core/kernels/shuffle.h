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

/// out[c * outPitch + r] = in[r * inPitch + c]
void transpose(const float* in, std::size_t inPitch, std::size_t rows, std::size_t cols, float* out,
               std::size_t outPitch);

} // namespace ingot::kernels
