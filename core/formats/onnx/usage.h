#pragma once

#include "core/formats/onnx/graph.h"

namespace ingot::onnx {

/// What the nodes that read a weight imply for the way to store it.
struct Usage {
    DType readType = DType::Unknown;        ///< The type that they take, past any Cast that only widens it for them.
    std::optional<std::size_t> channelAxis; ///< Of the output channels, if a layer takes it as its weight.
    bool isCast = false;                    ///< There is such a Cast before each.
    bool canReadCodes = false;              ///< Each is one of its Layers, and all agree on the channels.
    bool isMultiplied = false;              ///< One of those is a MatMul or a Gemm.
    bool isLookedUp = false;                ///< A Gather takes only some of its rows.
    bool isConvolved = false;
    bool isRearranged = false; ///< A Transpose or the like may read it.
    bool isOutput = false;     ///< Its graph gives it out too, and so it must keep its name and its type.
};

Usage usageOf(const Graph& graph, const Value& value, const Tensor& tensor);

/// A MatMul or Gemm that takes a matrix as its second input, or a Gather that takes its rows.
struct Layer {
    Node* node = nullptr;
    std::size_t channelAxis = 0; ///< In the matrix as it is stored.
};

struct Layers {
    std::vector<Layer> all;
    std::vector<const Value*> views; ///< What Identity and Transpose make of the matrix on the way to them.
};

/// Empty unless nothing else reads the matrix.
Layers findLayers(const Value& matrix);

/// Whether a node is a Transpose that exchanges the axes of a matrix.
bool transposesMatrix(const Node& node);

/// Whether it is a Gather of some of the value's rows.
bool looksUpRows(const Use& use);

/// The float type that Cast nodes turn a value or its looked-up rows into, if they all agree, it has no other reader,
/// and whatever reads them could read it instead.
std::optional<DType> commonCast(const Value& value);

} // namespace ingot::onnx
