#pragma once

#include "core/model/checkpoint.h"
#include "core/quant/quantize.h"

#include <nlohmann/json_fwd.hpp>

namespace ingot::safetensors {

inline constexpr std::string_view comfyUiLayout = "ComfyUI";
inline constexpr std::string_view comfyMetadataKey = "_quantization_metadata";

/// The declarations that a file makes in its metadata, by layer; null if it makes none.
nlohmann::json comfyLayersOf(const Metadata& metadata);

/// The shape and types of a matrix as scaled fp8, without bytes.
Encoding comfyUiEncoding(const Shape& shape);

/// A Linear layer's `.weight` as scaled fp8, made on demand, in the current layout.
Tensor toComfyUi(const Tensor& source, DType floatType, const QuantizeOptions& options);

} // namespace ingot::safetensors
