#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

/// Vector loops over protobuf varints, each of which ends at a byte whose high bit is clear.
namespace ingot::kernels {

/// They take a multiple of this many bytes. Decoding reads and writes up to as many past the end.
inline constexpr std::size_t varintStep = 64;

std::size_t countVarintEnds(std::span<const std::uint8_t> bytes);

/// Writes the low `width` bytes of the varint that follows each end, and returns how many there were.
/// The width is 1, 2, 4 or 8.
std::size_t decodeAfterVarintEnds(std::span<const std::uint8_t> bytes, std::size_t width, std::byte* out);

} // namespace ingot::kernels
