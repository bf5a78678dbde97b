#include "core/model/tiling.h"

#include "core/model/storage.h"

namespace ingot {
namespace {

/// As floats, two of these and their stored forms stay in a core's cache.
constexpr std::uint64_t usualTileSize = std::uint64_t{1} << 16;

/// A quantized weight is cheapest to decode in whole rows.
std::uint64_t tileSizeOf(const Tensor& tensor) {
    const std::uint64_t cols = tensor.quantized ? shapeOf(*tensor.quantized).cols : 0;
    return cols == 0 || cols > usualTileSize ? usualTileSize : roundUp(usualTileSize, cols);
}

std::uint64_t grainOf(const Tensor& tensor) {
    return tensor.quantized ? shapeOf(*tensor.quantized).grain : 0;
}

} // namespace

Tiling::Tiling(const Tensor& a, const Tensor& b)
    : count_(a.count()), tileSize_(tileSizeOf(b.quantized ? b : a)),
      runSize_(std::max({tileSize_, grainOf(a), grainOf(b)})) {}

} // namespace ingot
