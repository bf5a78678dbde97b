#pragma once

#include "core/io/staging.h"

namespace ingot {

/// Fills a file with the pieces, end to end, making them on all threads. Advances the Job by their size.
void writePieces(std::span<const Bytes> pieces, const StagedFile& file);

} // namespace ingot
