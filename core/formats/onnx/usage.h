#pragma once

#include "core/formats/onnx/graph.h"

namespace ingot::onnx {

/// What the nodes that read a weight imply for the way to store it.
struct Usage {
    DType readType = DType::Unknown;        ///< The type that they take, past any Cast that only widens it for them.
    std::optional<std::size_t> channelAxis; ///< Of the output channels, if a layer takes it as its weight.
    bool isCast = false;                    ///< There is such a Cast before each.
    bool onlyProducts = false; ///< Each is a MatMul or Gemm that takes it as its matrix, the same way round.
    bool isLookedUp = false;   ///< A Gather takes only some of its rows.
    bool isOutput = false;     ///< Its graph gives it out too, and so it must keep its name and its type.
};

Usage usageOf(const Value& value, const Tensor& tensor);

/// The float type that Cast nodes turn a value into, if they all agree, it has no other reader, and whatever
/// reads them could read it instead.
std::optional<DType> commonCast(const Value& value);

} // namespace ingot::onnx
