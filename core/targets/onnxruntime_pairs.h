#pragma once

#include "core/quant/quantize.h"

namespace ingot::onnx {

/// quantize() for a matrix in symmetric int8 by channel, such that no two neighbours in a channel sum to more than 128.
///
/// Without VNNI, x86 adds the products of two neighbours with their 8-bit inputs in 16 bits, and saturates. This bound
/// rules that out, and costs about half a bit where the usual remedy, weights of 7 bits, costs a whole one.
Encoding quantizeInBoundedPairs(const Tensor& matrix, Encoding layout, const QuantizeOptions& options);

} // namespace ingot::onnx
