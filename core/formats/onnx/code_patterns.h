#pragma once

#include "core/formats/onnx/pattern.h"

/// The ways for a layer to read a weight's codes, so that the weight is never expanded. Their parameters are the
/// layer's input `x`, and the weight's `codes`, `scale` and `zero?`. Those that are written use only standard
/// operators, and f32.
namespace ingot::onnx::patterns {

/// They use negative axes from this opset on, and onnxruntime 1.32 has no kernels for them past that one.
inline constexpr std::int64_t firstOpset = 11;
inline constexpr std::int64_t lastOpset = 27;

/// A MatMul in integers that is as accurate as its weight: each token becomes two digits of 7 bits. Without VNNI, x86
/// adds two neighbouring products in 16 bits and saturates, which digits of at most 128 cannot make it do.
const Pattern& accurateProduct();
/// A MatMul in integers with one digit of 8 bits, scaled for each token. Its weight must keep it from saturating.
const Pattern& fastProduct();

const Pattern& lookup();
const Pattern& shiftedLookup();
/// In the codes and scales of MatMulNBits, without zero points. `width` is the length of a row.
const Pattern& packedLookup();

struct Known {
    const Pattern& pattern;
    std::string_view layer; ///< The operator that it stands for.
};

/// The above, and what onnxruntime's quantize_dynamic and its optimizer write.
std::span<const Known> known();

} // namespace ingot::onnx::patterns
