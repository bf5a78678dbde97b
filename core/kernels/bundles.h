#pragma once

#include <cstddef>

namespace ingot::kernels {

/// A bundle holds this many vectors side by side: all their first values, then all their second ones, and so on.
inline constexpr std::size_t bundleWidth = 16;

struct MatrixView {
    const float* values = nullptr;
    std::size_t rows = 0;
    std::size_t cols = 0;
    std::size_t rowPitch = 0;
    std::size_t colPitch = 1;

    [[nodiscard]] MatrixView transposed() const { return {values, cols, rows, colPitch, rowPitch}; }
};

/// out += matrix × bundle, where the bundle's vectors have `cols` values and those of `out` have `rows`.
void addProduct(const MatrixView& matrix, const float* bundle, float* out);

} // namespace ingot::kernels
