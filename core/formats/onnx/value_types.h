#pragma once

#include "core/formats/onnx/graph.h"

namespace ingot::onnx {

/// The element type of each value, by id; Unknown where it is no tensor, or cannot be told for certain.
std::vector<DType> inferTypes(const Graph& graph);

} // namespace ingot::onnx
