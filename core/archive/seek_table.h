#pragma once

#include "core/io/input_file.h"

namespace ingot::archive {

/// One frame, as zstd's seekable format lists it.
struct SeekEntry {
    std::uint32_t packedSize = 0;
    std::uint32_t contentSize = 0;
    std::uint32_t checksum = 0; ///< Of the content.
};

/// A terabyte or so. It bounds a reader's memory.
inline constexpr std::size_t mostFrames = std::size_t{1} << 22;

/// What follows the frames: a seal, and then the seek table. The seal is a skippable frame with the table's checksum,
/// without which one flipped bit in a size would shift every later frame's content unnoticed.
std::vector<std::byte> encodeSeekTable(std::vector<SeekEntry> entries);

/// The frames that lie between `start` and a sealed table at the file's end; nothing if it has no such table.
/// Throws Error if the table is damaged.
std::optional<std::vector<SeekEntry>> readSeekTable(const InputFile& file, std::uint64_t start);

} // namespace ingot::archive
