#pragma once

#include "core/io/descriptor.h"
#include "core/io/input_file.h"

#include <set>

namespace ingot {

/// Returns false if the file ends first. These throw Error about `shownAs`.
[[nodiscard]] bool readAt(const Descriptor& file, std::uint64_t offset, std::span<std::byte> out,
                          const fs::path& shownAs);
void writeAt(const Descriptor& file, std::uint64_t offset, std::span<const std::byte> bytes, const fs::path& shownAs);

/// As good as unlimited, where the file system does not say.
std::uint64_t freeSpace(const fs::path& folder);
void requireFreeSpace(const fs::path& folder, std::uint64_t bytes, const fs::path& shownAs);

/// The names right in a folder; none if it cannot be listed.
std::vector<fs::path> namesIn(const fs::path& folder);
/// Whether the name is in use, if only by a link that leads nowhere.
bool isTaken(const fs::path& path);
/// Whether both lead to one file: by links, or by two spellings on a drive that ignores letter case.
bool isSameFile(const fs::path& a, const fs::path& b);
/// Renames, unless `to` is taken.
[[nodiscard]] std::error_code moveToFreeName(const fs::path& from, const fs::path& to);

struct Listing {
    std::set<std::string> files;      ///< Whatever is not a real folder, by its path within the one listed.
    std::set<std::string> passedOver; ///< The folders in which git and download tools keep their own records.
};

/// Lists a folder at every depth, but for the output that is on its way to `destination`. Throws Error.
Listing listFolder(const fs::path& folder, const fs::path& destination);

} // namespace ingot
