#pragma once

#include "core/formats/onnx/usage.h"
#include "core/quant/quantize.h"

namespace ingot::onnx {

/// A weight, and all that decides how it is stored once quantized.
struct Candidate {
    const Graph& graph;
    const Tensor& tensor;
    Usage usage;
    bool computeInHalf = false;

    /// Why it has no form under this scheme; empty if it has one.
    [[nodiscard]] std::string whyNot(const Scheme& scheme) const;
    /// Its parts are made on demand.
    [[nodiscard]] Tensor quantized(QuantizeOptions options) const;
};

} // namespace ingot::onnx
