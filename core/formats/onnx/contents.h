#pragma once

#include "core/formats/onnx/graph.h"
#include "core/model/checkpoint.h"

namespace ingot::onnx {

/// A model as it was read, and its tensors. A tensor's id is its index in both lists.
struct Contents final : FormatData {
    /// Finds every tensor of a model whose external data is attached.
    explicit Contents(Model read);

    /// Throws Error unless the checkpoint came from ONNX.
    static const Contents& of(const Checkpoint& checkpoint);

    Model model;
    Graph graph;
    std::vector<Tensor> tensors;
    std::vector<const Value*> values; ///< What each tensor's consumers read; null for one that is an attribute.
};

} // namespace ingot::onnx
