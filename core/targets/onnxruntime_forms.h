#pragma once

#include "core/formats/onnx/usage.h"
#include "core/quant/quantize.h"

namespace ingot::onnx {

/// What the layers of a converted graph compute in.
enum class Compute : std::uint8_t { AsBefore, Half, Integers };

/// A weight, and all that decides how it is stored once quantized.
struct Candidate {
    const Graph& graph;
    const Tensor& tensor;
    Usage usage;
    Compute compute = Compute::AsBefore;
    std::uint64_t fixedTokens = 0; ///< As LayerCensus has it.

    /// Why it has no form under this scheme; empty if it has one.
    [[nodiscard]] std::string whyNot(const Scheme& scheme) const;
    /// Whether its layers would multiply its codes with activations that are rounded to 8 bits.
    [[nodiscard]] bool roundsActivations(const Scheme& scheme) const;
    /// Its parts are made on demand.
    [[nodiscard]] Tensor quantized(QuantizeOptions options) const;
};

} // namespace ingot::onnx
