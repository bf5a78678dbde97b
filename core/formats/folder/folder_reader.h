#pragma once

#include "core/formats/reader.h"

namespace ingot {

/// These give a checkpoint with a `folder`, and throw Error.
Checkpoint readLoneFile(const InputFile& file, const Reader& format);
Checkpoint readIndexed(const fs::path& index);
Checkpoint readFolder(const fs::path& folder);

} // namespace ingot
