#pragma once

#include "core/formats/onnx/graph.h"

namespace ingot::onnx {

/// A tensor of fewer elements saves less than the nodes that would decode it take.
inline constexpr std::uint64_t smallTensor = 128;

/// Whether the f32 tensors that a graph stores are yet to be cast, or are those that were kept from it.
enum class Weights : std::uint8_t { ToBeCast, AlreadyCast };

/// For each node, by id, whether it can go from computing in f32 to computing in f16.
///
/// A node stays in f32 if it steers a shape, needs the precision (see Sensitivity), or lies in a run of wide values:
/// from a constant that f16 cannot hold, a count, a power or a sum, up to the first operator that brings them back into
/// range.
std::vector<bool> findHalfNodes(const Graph& graph, std::span<const DType> types, Weights weights);

} // namespace ingot::onnx
