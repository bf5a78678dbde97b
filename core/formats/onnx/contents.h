#pragma once

#include "core/formats/onnx/graph.h"
#include "core/formats/onnx/tied_head.h"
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
    TiedHead tiedHead;
};

/// Stands in for the Contents of a converted model whose graph is to compute in f16.
struct InHalf final : FormatData {
    explicit InHalf(std::shared_ptr<const FormatData> read) : contents(std::move(read)) {}

    static bool marks(const Checkpoint& checkpoint);

    std::shared_ptr<const FormatData> contents;
};

} // namespace ingot::onnx
