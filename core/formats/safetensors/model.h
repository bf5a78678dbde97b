#pragma once

#include "core/formats/safetensors/file_names.h"
#include "core/model/checkpoint.h"

#include <nlohmann/json_fwd.hpp>

#include <map>

namespace ingot::safetensors {

/// One set of weights with its config: the whole model, or one subfolder of a diffusers pipeline.
struct Component {
    std::string prefix; ///< Of its tensors' names, and its place in the folder: "unet/", or "".
    WeightsName name;
    /// By index in Checkpoint::files: each shard's name within the component, and its metadata.
    std::map<std::uint32_t, std::pair<std::string, Metadata>> shards;
    std::string indexName; ///< Empty if it has no index.
    std::optional<std::string> indexMetadata;
    std::shared_ptr<const nlohmann::json> config; ///< Its config.json; a JSON null if it has none.
    bool hasBrokenConfig = false;

    /// As read, to tell what a plan changed.
    DType floatType = DType::Unknown;
    std::map<std::uint32_t, std::shared_ptr<const Quantized>> quantized; ///< By Tensor::id.
};

struct Model final : Origin {
    std::vector<Component> components;
    std::vector<std::uint32_t> componentOfFile;
    Metadata metadata; ///< As read.

    /// Null for a checkpoint of another format.
    static const Model* of(const Checkpoint& checkpoint) { return dynamic_cast<const Model*>(checkpoint.origin.get()); }
    [[nodiscard]] const Component& componentOf(const Tensor& tensor) const {
        return components[componentOfFile[tensor.file]];
    }
};

/// These throw Error.
Checkpoint readFile(const InputFile& file);
Checkpoint readIndexed(const fs::path& index);
Checkpoint readFolder(const fs::path& folder);

/// The float type of at least 16 bits that most of the parameters stand for; Unknown if there is none.
DType mainFloatType(std::span<const Tensor> tensors);

} // namespace ingot::safetensors
