#pragma once

#include "core/kernels/float_span.h"

/// Vector loops over spans, dispatched at run time to the best instruction set. Every target gives the same bits,
/// but for the last digits of the sums in reduce.h.
namespace ingot::kernels {

/// Decodes elements that take info(type).byteSize() bytes each (see unpack()), and adds `bias` to integers.
void widen(DType type, const std::byte* in, std::span<float> out, float bias = 0);
/// The same for types of 32 and 64 bits.
void widen(DType type, const std::byte* in, std::span<double> out);
/// Decodes indexes into a table.
void lookUp(std::span<const float> table, const std::byte* in, std::span<float> out);
void lookUp(std::span<const float> table, const std::uint32_t* in, std::span<float> out);

/// Rounds to nearest even. What is out of range becomes Inf, or NaN in a type without Inf; with `clamp` it
/// saturates, though types of 16 bits and more keep an Inf. An integer or an e8m0 must already be representable.
void narrow(FloatSpan in, DType type, std::byte* out, bool clamp, float bias = 0);
/// The same for float types, rounding once.
void narrow(std::span<const double> in, DType type, std::byte* out, bool clamp);

} // namespace ingot::kernels
