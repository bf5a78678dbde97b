#pragma once

#include <cstddef>
#include <span>

namespace ingot::kernels {

/// out += scale · left · right, where `left` has rows of `rank` and `right` is in strips of its columns (transpose.h).
/// Each value is summed in the order of the rank, with no fused multiply-add, so its bits depend on nothing else.
void addProduct(std::span<const float> left, std::span<const float> right, std::size_t rank, float scale,
                std::span<float> out);

/// Adds the square of each value to sums[i % sums.size()], in order.
void addSquares(std::span<const float> values, std::span<double> sums);

} // namespace ingot::kernels
