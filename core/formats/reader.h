#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// A format that Ingot opens. Adding one takes one of these and a line in registry.cpp.
struct Reader {
    std::string_view name;
    std::vector<std::string_view> extensions; ///< With their dots.
    /// Its files say nothing of the model, so they may be shards, and have a config beside them.
    bool holdsOnlyWeights = false;
    /// Whether a file that starts with `head` (its first 512 bytes at most) looks like this format.
    bool (*probe)(std::string_view head) = nullptr;
    /// Reads headers only. Throws Error if nothing can be shown; lesser faults become findings.
    /// The caller fills in `format` and the tensors' ids.
    Checkpoint (*read)(const InputFile& file) = nullptr;
};

} // namespace ingot
