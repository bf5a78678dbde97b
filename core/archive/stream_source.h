#pragma once

#include "core/io/input_file.h"

#include <functional>

namespace ingot::archive {

/// What a file's header says about the file.
struct Outline {
    std::uint64_t headerSize = 0;
    std::uint64_t size = 0;
};

/// Reads the outline from content whose size is not known yet, if its format has one. May throw Error.
using Outliner = std::function<std::optional<Outline>(const Bytes& content)>;

/// The content of any zstd file. Such a file cannot seek and has its checksum at the end, so all of it is spooled to
/// disk before any of it is given out: at once, or with an outline, at the first read past the header.
/// The spooling extends the Job of the thread that does it. Throws Error.
Bytes openStream(const InputFile& file, const Outliner& outliner);

/// All that a stream really holds, which may be more or less than its outline said. Other bytes stay as they are.
Bytes spooled(const Bytes& content);

} // namespace ingot::archive
