#pragma once

#include "core/quant/quantize.h"

#include <nlohmann/json_fwd.hpp>

namespace ingot::safetensors {

inline constexpr std::string_view compressedTensorsLayout = "compressed-tensors";

/// A config group without its targets.
nlohmann::json compressedTensorsGroup(const Scheme& scheme);

/// The shape and types of a matrix quantized in this layout, without bytes.
Encoding compressedTensorsEncoding(const Shape& shape, const Scheme& scheme, DType floatType);

/// A Linear layer's `.weight`, quantized on demand in this layout.
Tensor toCompressedTensors(const Tensor& source, DType floatType, const QuantizeOptions& options);

} // namespace ingot::safetensors
