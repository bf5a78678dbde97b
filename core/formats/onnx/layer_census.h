#pragma once

#include "core/formats/onnx/contents.h"

namespace ingot::onnx {

/// What a model's weights are beside one another.
struct LayerCensus {
    explicit LayerCensus(const Contents& contents);

    /// Whether a weight that is no embedding has only MatMul and Gemm for readers.
    bool hasMatrixLayers = false;
    /// How many tokens each call has, where the constants that are added to them tell: a position embedding, a mask.
    /// Else 0.
    std::uint64_t fixedTokens = 0;
    /// For each tensor. In a deep network, depthwise and narrow convolutions hold few of the weights and cause most of
    /// the loss at 8 bits: each output sums few products, of inputs that lie far from zero. They count up to an eighth
    /// of the model, the depthwise first and then the smallest.
    std::vector<bool> isSmallConvolution;
};

} // namespace ingot::onnx
