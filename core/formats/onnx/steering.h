#pragma once

#include "core/formats/onnx/graph.h"

namespace ingot::onnx {

/// For each value, by id, the node whose shape or whose whole numbers rest on it; null if there is none.
/// The least rounding of such a value can change a size or an index.
std::vector<const Node*> findSteering(const Graph& graph);

} // namespace ingot::onnx
