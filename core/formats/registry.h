#pragma once

#include "core/formats/format.h"

namespace ingot {

std::span<const Format* const> allFormats();

/// The format that an export to `destination` has: by its extension, else the checkpoint's own.
const Format& outputFormat(const Checkpoint& checkpoint, const fs::path& destination);

/// Opens a file, a shard index or a model folder, reading headers only. Throws Error.
CheckpointPtr openCheckpoint(const fs::path& path);

/// The model folder or index that a file is the weights of, or a shard of; otherwise the path itself.
fs::path wholeModelOf(const fs::path& path);

} // namespace ingot
