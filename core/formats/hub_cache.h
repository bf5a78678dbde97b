#pragma once

#include "core/io/input_file.h"

namespace ingot {

/// A Hugging Face cache keeps a model at `models--owner--name/snapshots/<hash>`. For a path in there, returns `name`.
std::optional<std::string> cachedModelName(const fs::path& path);

/// The snapshot that a cache's folder for a model points to, if this is such a folder.
std::optional<fs::path> currentSnapshot(const fs::path& folder);

} // namespace ingot
