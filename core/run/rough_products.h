#pragma once

#include "core/run/matrix.h"

/// Matrix products in 8-bit integers, which take half the time of f32 or less. They are for gathering statistics, where
/// an error of a few hundredths does no harm. They run on all threads, and a value that is not finite spreads as in
/// f32.
namespace ingot {

/// As multiplyInTiles(), with neither factor transposed or only the second. `b` has no padding.
void multiplyRoughly(const MatrixView& a, const MatrixView& b, Transposing transposing, const MatrixView& out,
                     float kept = 0);

/// The sums of products of the columns, on and above the diagonal. Rounding adds to the diagonal as damping would: for
/// 8,192 rows, at most a twelfth.
Matrix roughColumnProducts(const MatrixView& x);

} // namespace ingot
