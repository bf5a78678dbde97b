#pragma once

#include "core/formats/onnx/graph.h"
#include "core/model/checkpoint.h"

namespace ingot::onnx {

/// The model that a checkpoint was read from, with the tensors and the metadata that the checkpoint has now.
/// Throws Error for a change that the graph cannot follow.
Model rewrite(const Checkpoint& checkpoint);

/// Throws Error if a node that a pass may rewrite has a subgraph, as no valid one does.
void requireRewritable(const Graph& graph);

/// The first opset that can cast from a type.
std::int64_t opsetToCast(DType type);

} // namespace ingot::onnx
