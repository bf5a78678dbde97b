#pragma once

#include "core/model/tensor.h"

namespace ingot {

/// Throws Error, with the cause, unless the tensor isReadable().
void requireReadable(const Tensor& tensor);

/// Decodes elements from row-major position `first` on, through any quantization.
/// Throws Error unless the tensor isReadable(). Floats are exact where fitsFloat(tensor.valueType()).
void readValues(const Tensor& tensor, std::uint64_t first, std::span<float> out);
void readValues(const Tensor& tensor, std::uint64_t first, std::span<double> out);

/// Decodes a rectangle of the tensor, seen as rows of `width` elements.
void readValues(const Tensor& tensor, std::uint64_t width, const Rect& rect, std::span<float> out);
void readValues(const Tensor& tensor, std::uint64_t width, const Rect& rect, std::span<double> out);

/// The stored bits of one element; for a quantized weight, of its code.
std::uint64_t readBits(const Tensor& tensor, std::uint64_t index);

/// How many of `values`, from position `first` on before a conversion, lie outside what `converted` can hold.
std::uint64_t countClipped(const Tensor& converted, std::uint64_t first, kernels::FloatSpan values);

} // namespace ingot
