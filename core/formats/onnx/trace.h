#pragma once

#include "core/formats/onnx/graph.h"

namespace ingot::onnx {

using InputTest = std::function<bool(const Node& node, std::size_t slot)>;

std::vector<Use> readsWhere(const Graph& graph, const InputTest& isWanted);

/// Follows the values that some nodes read back through what made them, also into and out of bodies and functions.
/// `follows` picks the inputs to go on to. For each value, by id, gives the node whose read led to it; null if none
/// did.
std::vector<const Node*> traceBack(const Graph& graph, std::span<const Use> reads, const InputTest& follows);

} // namespace ingot::onnx
