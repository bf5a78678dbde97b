#pragma once

#include "core/family/decoder_config.h"
#include "core/model/tensor.h"

namespace ingot {

/// The one tensor that llama.cpp expects, or the two halves of a split. Throws Error if the shape does not allow it.
std::vector<Tensor> applyChange(Change change, const Tensor& tensor, const DecoderConfig& config);
/// The reverse.
Tensor undoChange(Change change, std::span<const Tensor> tensors, const DecoderConfig& config);

} // namespace ingot
