#pragma once

#include "core/quant/quantize.h"

namespace ingot::safetensors {

inline constexpr std::string_view compressedTensorsLayout = "compressed-tensors";

/// Whether a layer lies in one of a model's numbered blocks, as "model.layers.0.mlp.up_proj" does.
bool isInBlock(std::string_view layer);

/// The shape and types of a matrix quantized in this layout, without bytes.
Encoding compressedTensorsEncoding(const Shape& shape, const Scheme& scheme, DType floatType);

/// A Linear layer's `.weight`, quantized on demand in this layout.
Tensor toCompressedTensors(const Tensor& source, DType floatType, const QuantizeOptions& options);

} // namespace ingot::safetensors
