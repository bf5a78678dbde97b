#pragma once

#include <cstddef>
#include <span>

namespace ingot::kernels {

/// Multiplies each run of `size` values, a power of 4, by ConvRot's Hadamard matrix: the normalised Kronecker power of
/// the 4 x 4 matrix of ones that has -1 on its anti-diagonal. It is its own inverse.
void rotate(std::span<float> values, std::size_t size);

} // namespace ingot::kernels
