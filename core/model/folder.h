#pragma once

#include "core/model/checkpoint.h"

#include <nlohmann/json_fwd.hpp>

namespace ingot {

/// A JSON null.
std::shared_ptr<const nlohmann::json> noConfig();

/// One set of weights with its config: the whole model, or one subfolder of a diffusers pipeline.
struct Component {
    std::string prefix;         ///< Of its tensors' names, and its place in the folder: "unet/", or "".
    std::string stem = "model"; ///< Of its weights' file names, as is the variant: "fp16".
    std::string variant;
    /// By index in Checkpoint::files: each shard's name within the component, and its metadata.
    std::map<std::uint32_t, std::pair<std::string, Metadata>> shards;
    std::string indexName; ///< Empty if it has no index.
    std::optional<std::string> indexMetadata;
    std::shared_ptr<const nlohmann::json> config = noConfig(); ///< Its config.json.
    bool hasBrokenConfig = false;
    bool isConfigEdited = false; ///< By a pass, so that the file is out of date.

    /// As read, to tell what a plan changed.
    DType floatType = DType::Unknown;
    std::map<std::uint32_t, std::shared_ptr<const Quantized>> quantized; ///< By Tensor::id.
};

/// A model as transformers and diffusers keep one, whatever the format of its weights. A lone file is a folder of one.
struct ModelFolder {
    std::vector<Component> components;
    std::vector<std::uint32_t> componentOfFile;
    Metadata metadata; ///< As read.
    /// Companions that a pass brings, by name. They take the place of the folder's own.
    std::map<std::string, Bytes> addedFiles;
};

/// The float type of at least 16 bits that most of the parameters stand for; Unknown if there is none.
DType mainFloatType(std::span<const Tensor> tensors);

} // namespace ingot
