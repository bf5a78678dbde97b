#pragma once

#include "core/kernels/float_span.h"

namespace ingot::kernels {

/// out[c * rows + r] = in[r * cols + c], for elements of 32 bits.
void transpose(const std::byte* in, std::size_t rows, std::size_t cols, std::byte* out);

/// A strip holds this many runs of values side by side: all their first values, then all their second ones, and so on.
/// The last strip may be narrower.
inline constexpr std::size_t stripRuns = 16;

/// Makes strips of the rows of a matrix.
void stripsOfRows(FloatSpan values, std::size_t cols, float* out);
/// Makes strips of its columns.
void stripsOfColumns(FloatSpan values, std::size_t cols, float* out);

} // namespace ingot::kernels
