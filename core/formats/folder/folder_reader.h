#pragma once

#include "core/formats/reader.h"

namespace ingot {

/// These give a checkpoint with a `folder`, and throw Error.
Checkpoint readLoneFile(const InputFile& file, const Reader& format);
Checkpoint readIndexed(const fs::path& index);
Checkpoint readFolder(const fs::path& folder);

/// What a trainer's folders are called before their step: "checkpoint-500".
inline constexpr std::string_view checkpointPrefix = "checkpoint-";

/// The checkpoints of a training run that lie in a folder, the latest first.
std::vector<fs::path> checkpointsIn(const fs::path& folder);

} // namespace ingot
