#pragma once

#include "core/archive/compression.h"
#include "core/convert/export.h"

namespace ingot {

/// What was written, not counting companion files.
struct Repacked {
    std::size_t files = 0;
    std::uint64_t sizeBefore = 0;
    std::uint64_t sizeAfter = 0;
    std::vector<std::string> notices;
};

/// Compresses a model without loss, as the destination's extension says; a folder's may say nothing, for `.ingot`.
/// A folder or an index gives a folder, with every file in it. An ONNX model's data files go beside it.
/// Like an export, it appears whole or not at all. Throws Error, also if a file that the model names is missing.
Repacked pack(const fs::path& source, const fs::path& destination, bool replace);

/// Restores what pack() was given, byte for byte. If frames are damaged, the Error names the tensors that they hit.
Repacked unpack(const fs::path& source, const fs::path& destination, bool replace);

} // namespace ingot
