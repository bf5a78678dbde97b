#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot::kernels {

/// How little-endian elements are dealt out to planes, one for each of their bytes.
struct Planes {
    std::size_t width = 1; ///< 2, 4 or 8; or 1, which is no split.
    /// For bf16 and f32: the sign moves below the eight exponent bits, which then fill the top byte.
    bool movesSign = false;
};

/// out[byte * count + i] = in[i * width + byte], for whole elements of two bytes or more.
void splitPlanes(Planes planes, std::span<const std::byte> in, std::byte* out);
/// The reverse.
void joinPlanes(Planes planes, const std::byte* in, std::span<std::byte> out);

} // namespace ingot::kernels
