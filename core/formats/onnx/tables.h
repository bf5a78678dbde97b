#pragma once

#include "core/formats/onnx/graph.h"
#include "core/model/checkpoint.h"

namespace ingot::onnx {

/// The model's versions and producer, its inputs and outputs, and how often it uses each operator.
std::vector<Table> tablesOf(const Graph& graph);

} // namespace ingot::onnx
