#pragma once

#include "core/model/folder.h"

namespace ingot {

/// The name of a weights file or of an index, as transformers and diffusers build them:
/// `model.fp16-00001-of-00003.safetensors`, `model.safetensors.index.fp16.json`.
struct WeightsName {
    std::string stem = "model";
    std::string variant;
    std::uint32_t shard = 0; ///< From 1; 0 if the file is not a shard.
    std::uint32_t shards = 0;
    bool isIndex = false;
    bool isPickle = false; ///< `.bin` stands in place of `.safetensors`.

    static WeightsName of(const Component& component) { return {component.stem, component.variant}; }
    /// Reads the older orders of the pieces too, and a weights file's name with `.zst` or `.ingot` after it.
    /// Much else ends in `.bin`, so that counts only with a standard stem, or for a shard or an index.
    static std::optional<WeightsName> parse(std::string_view fileName);
    [[nodiscard]] std::string fileName() const;
    [[nodiscard]] bool sameWeights(const WeightsName& other) const {
        return stem == other.stem && variant == other.variant && isPickle == other.isPickle;
    }
    /// The name of the same weights as safetensors, which is what an export gives them.
    [[nodiscard]] WeightsName exported() const;
    /// Whether loaders look for this stem by themselves.
    [[nodiscard]] bool isStandard() const;
};

struct WeightsFile {
    fs::path path;
    WeightsName name;
};

/// Whether loaders take one file of a folder in preference to another.
bool loadsBefore(const WeightsFile& a, const WeightsFile& b);
/// The weights files and indexes right in a folder, those that a loader would take first.
std::vector<WeightsFile> listWeights(const fs::path& folder);

/// A file's folder, which for a bare name is ".".
fs::path folderOf(const fs::path& file);

} // namespace ingot
