#pragma once

#include "core/model/encoding.h"

/// What NVIDIA's layouts for nvfp4 and mxfp8 share. cuBLAS wants a matrix of 8-bit scales in tiles of 128 x 4.
namespace ingot::safetensors {

inline constexpr std::uint64_t tileRows = 128;
inline constexpr std::uint64_t tileCols = 4;

/// Lays out a row of tiles from `tileRows` rows of scales, which are padded to whole tiles.
void tileScales(std::span<const std::byte> rows, std::span<std::byte> tiles);

/// One of the two formats, as ComfyUI stores it.
struct Microscaled {
    std::string_view name;
    DType codes;
    DType scales;
    std::uint64_t groupSize; ///< Both of a weight's dimensions are padded to this.

    /// The shape and the types alone.
    [[nodiscard]] Encoding layoutOf(std::uint64_t rows, std::uint64_t cols) const;
    /// Of a weight's stored codes, and its scales in tiles.
    [[nodiscard]] Encoding encodingOf(std::uint64_t rows, std::uint64_t cols, Bytes codeBytes,
                                      const Bytes& tiles) const;
};

inline constexpr Microscaled nvfp4{"nvfp4", DType::F4E2M1, DType::F8E4M3FN, 16};
inline constexpr Microscaled mxfp8{"mxfp8", DType::F8E4M3FN, DType::F8E8M0, 32};

/// Multiplies each of a complete encoding's scales by one stored number.
void multiplyScales(Encoding& encoding, Grid factor);

} // namespace ingot::safetensors
