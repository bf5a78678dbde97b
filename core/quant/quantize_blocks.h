#pragma once

#include "core/blocks/codec.h"
#include "core/quant/quantize.h"

namespace ingot {

/// The tensor in one of ggml's types, made on demand. Its rows must be whole blocks.
/// Of the options it takes the importance and the observer.
Tensor quantizeToBlocks(const Tensor& source, const blocks::Codec& codec, const QuantizeOptions& options = {});

} // namespace ingot
