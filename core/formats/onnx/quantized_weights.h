#pragma once

#include "core/formats/onnx/graph.h"

namespace ingot::onnx {

/// Stored tensors that together are one weight.
struct QuantizedWeight {
    Tensor tensor;
    const Value* value = nullptr;   ///< What its consumers read: the decoded weight, or the codes.
    std::vector<Use> partUses;      ///< Each read of a part or a constant that serves only to decode it.
    std::vector<const Node*> nodes; ///< Those of the layers that read its codes.
};

/// The weight whose codes are `codes`, if the graph decodes them in a way that is known to the bit.
std::optional<QuantizedWeight> findQuantizedWeight(const Graph& graph, const Value& codes);

/// Why a stored tensor belongs to a quantized operator that is never rewritten; empty if it does not.
std::string whyPartOfOperator(const Value& value);

} // namespace ingot::onnx
