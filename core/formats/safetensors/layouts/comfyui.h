#pragma once

#include "core/model/checkpoint.h"
#include "core/quant/quantize.h"

#include <nlohmann/json_fwd.hpp>

namespace ingot::safetensors {

inline constexpr std::string_view comfyUiLayout = "ComfyUI";
inline constexpr std::string_view comfyMetadataKey = "_quantization_metadata";

/// The declarations that a file makes in its metadata, by layer; null if it makes none.
nlohmann::json comfyLayersOf(const Metadata& metadata);

/// Why a matrix of this shape cannot be stored in one of ComfyUI's schemes; empty if it can.
std::string whyNotComfyUi(const Shape& shape, const Scheme& scheme);

/// A Linear layer's `.weight` as fp8:tensor, int8, mxfp8 or nvfp4, made on demand, in the current layout. If it
/// `roundsInputs`, a card that can is let multiply in that format, unless that is fp8.
Tensor toComfyUi(const Tensor& source, DType floatType, const QuantizeOptions& options, bool roundsInputs);

} // namespace ingot::safetensors
