#pragma once

#include "core/formats/format.h"

namespace ingot {

std::span<const Format* const> allFormats();

const Format& formatOf(const Checkpoint& checkpoint);

/// The format that an export to `destination` has: by its extension, less any compression, else the checkpoint's own.
const Format& outputFormat(const Checkpoint& checkpoint, const fs::path& destination);

/// Opens a file, a shard index or a model folder, compressed or not, reading headers only. Throws Error.
CheckpointPtr openCheckpoint(const fs::path& path);

/// Whether a path is a folder or a shard index, and not a model's one file.
bool namesWholeModel(const fs::path& path);

/// The model folder or index that a file is the weights of, or a shard of; otherwise the path itself.
fs::path wholeModelOf(const fs::path& path);

} // namespace ingot
