#pragma once

#include "core/io/json.h"
#include "core/model/checkpoint.h"

namespace ingot::safetensors {

/// Joins the stored parts of each quantized weight into one tensor, and pins those of layouts that we cannot read.
void recognizeLayouts(std::vector<Tensor>& tensors, const Json& config, const Metadata& metadata,
                      std::vector<Finding>& findings);

/// One component on its way out.
struct Export {
    std::vector<Tensor> tensors;
    Json config;
    Metadata metadata;
    bool hasConfigFile = false; ///< Whether `config` will be written.
    std::size_t readCount = 0;  ///< Of quantized weights in the source.
    std::size_t keptCount = 0;  ///< How many of those are unchanged.
    bool hasDequantized = false;
};

/// Brings the config, the metadata and any marker tensors in line with the tensors' quantization, and returns whether
/// that changed. Throws Error for a mix that no runtime would load.
bool declareLayouts(Export& part, std::vector<std::string>& notices);

} // namespace ingot::safetensors
