#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// A `model.safetensors.index.json`.
struct ShardIndex {
    struct Entry {
        std::string tensor;
        std::uint32_t shard = 0;
    };

    std::vector<std::string> shards; ///< File names.
    std::vector<Entry> entries;
    std::optional<std::string> metadata; ///< As JSON.

    /// Throws Error.
    static ShardIndex read(const InputFile& file);
    /// The file's text, with this total size in its metadata.
    [[nodiscard]] Bytes toJson(std::uint64_t totalSize) const;
};

} // namespace ingot
