#pragma once

#include "core/formats/onnx/pattern.h"

namespace ingot::onnx {

/// A layer that reads a weight's codes: one node such as MatMulNBits, or several that are one of the known patterns.
struct CodeReader {
    std::string_view layer;           ///< The operator that it stands for: MatMul, Conv, Gather or Identity.
    const Pattern* pattern = nullptr; ///< Null for MatMulNBits.
    Node* node = nullptr;             ///< The first that takes the codes.
    const Value* result = nullptr;
    bool isTransposed = false; ///< It takes the transpose of the weight.
    Match match;
};

/// The layers that read stored codes, in the order of their reads. Empty unless every read is by such a layer.
std::vector<CodeReader> findCodeReaders(const Graph& graph, const Value& codes);

} // namespace ingot::onnx
