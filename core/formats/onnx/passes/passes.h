#pragma once

#include "core/formats/onnx/graph.h"
#include "core/formats/onnx/usage.h"

/// The graph passes, one a file, in the order that rewrite() runs them. Each leaves a valid graph.
namespace ingot::onnx {

/// One tensor of the model, and what it is to become.
struct Change {
    Place place;
    Usage usage;
    const Tensor* before = nullptr;
    const Tensor* after = nullptr; ///< Null if it is dropped.
    std::string formerName; ///< Its value's name until it is unpacked, which is that of its codes if layers read those.
    std::optional<Place> transposeOf; ///< For a tied head that is dropped: its table.
};

using Changes = std::span<const Change>;

/// Raises the IR version to `version` at least. From 4 on, a weight that is an input may be fed, so those that were
/// inputs only because they had to be stop being so.
void raiseIrVersion(Model& model, std::int64_t version);

/// Raises the standard opset to `version` at least, and restates each node that would otherwise change its meaning.
/// Functions get the same one, so that a node can be added anywhere. Throws Error, naming the node, where that cannot
/// be done.
void raiseOpset(Model& model, std::int64_t version);

/// Turns quantized weights into plain ones of their float type, and the layers that read their codes into plain ones.
void unpackWeights(Model& model, Changes changes);

/// Stores weights that are read only through a Cast in the type that it gives, and removes the Cast.
void absorbCasts(Model& model, Changes changes);

/// Removes tensors. A Transpose stands in for one that is another's copy. Throws Error if the graph reads any other.
void dropTensors(Model& model, Changes changes);

/// Stores plain weights in their new type, with a Cast back to the one that their readers take.
void storeCasts(Model& model, Changes changes);

/// Replaces weights by codes and scales, and the nodes that decode them: DequantizeLinear, or Cast and Mul.
void storeLinear(Model& model, Changes changes);

/// Replaces weights by codes and scales, and each MatMul, Gemm and Gather that reads them by nodes that read codes.
void storeCodes(Model& model, Changes changes);

/// Makes every node that can compute in f16. The inputs and outputs of each scope keep their types.
void computeInHalf(Model& model);

} // namespace ingot::onnx
