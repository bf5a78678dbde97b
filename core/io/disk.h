#pragma once

#include "core/io/error.h"
#include "core/io/system.h"

#include <set>

namespace ingot {

/// Throws Error for the system call that just failed.
[[noreturn]] void failSystem(const fs::path& path, std::string_view action);

/// Returns false if the file ends first. These throw Error about `shownAs`.
[[nodiscard]] bool readAt(const File& file, std::uint64_t offset, std::span<std::byte> out, const fs::path& shownAs);
void writeAt(const File& file, std::uint64_t offset, std::span<const std::byte> bytes, const fs::path& shownAs);
void requireFreeSpace(const fs::path& folder, std::uint64_t bytes, const fs::path& shownAs);

bool isPresent(const fs::path& path);
bool isRegularFile(const fs::path& path);
bool isDirectory(const fs::path& path, Links links = Links::Followed);
/// Whether the name is in use, if only by a link that leads nowhere.
bool isTaken(const fs::path& path);
/// Whether both lead to one file: by links, or by two spellings on a drive that ignores letter case.
bool isSameFile(const fs::path& a, const fs::path& b);

/// The names right in a folder; none if it cannot be listed.
std::vector<fs::path> namesIn(const fs::path& folder);
/// Throws filesystem_error.
fs::path realPath(const fs::path& path);
/// The folder that holds the path, at whatever distance, and has this many parts; or else the path itself.
fs::path firstParts(fs::path path, std::ptrdiff_t count);
/// Removes what it can of a folder and all that is in it. It follows no link.
void removeAll(const fs::path& path);

struct Listing {
    std::set<std::string> files;      ///< Whatever is not a real folder, by its path within the one listed, with `/`.
    std::set<std::string> passedOver; ///< The folders in which git and download tools keep their own records.
};

/// Lists a folder at every depth, but for the output that is on its way to `destination`. Throws Error.
Listing listFolder(const fs::path& folder, const fs::path& destination);

} // namespace ingot
