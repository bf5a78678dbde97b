#pragma once

#include "core/kernels/float_span.h"

namespace ingot::kernels {

/// The largest magnitude; NaN if any value is NaN.
float largestMagnitude(FloatSpan values);

/// Widens low[g] and high[g], which have zero between them, to take in group g of `size` values. The values are whole
/// groups. A NaN becomes one of the two.
void extendRanges(FloatSpan values, std::size_t size, float* low, float* high);

} // namespace ingot::kernels
