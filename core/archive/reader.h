#pragma once

#include "core/archive/compression.h"
#include "core/archive/stream_source.h"

namespace ingot::archive {

/// What a file's first bytes say, whatever its name.
Compression sniff(const Bytes& file);

/// Returns what sniff() does, or throws Error if that is None.
Compression requireCompressed(const InputFile& file);

/// Whether a file is one of our archives, with a seek table that vouches for its content. Throws Error for a damaged
/// one.
bool isSealed(const InputFile& file);

/// The same file, with the content of a compressed one as its bytes. Throws Error, also if it is not compressed.
InputFile unpacked(InputFile file, const Outliner& outliner = {});

} // namespace ingot::archive
