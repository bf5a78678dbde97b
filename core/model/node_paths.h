#pragma once

#include "core/model/tensor.h"

namespace ingot {

/// For each tensor that an ONNX exporter only numbered, such as `onnx::MatMul_787`, the name that follows from the node
/// that reads it: `encoder.layer.0.attention.self.query.weight`. It is empty for the others, and unlike any other name.
/// The list is empty if no tensor has one.
std::vector<std::string> nodePathsOf(std::span<const Tensor> tensors);

} // namespace ingot
