#pragma once

#include "core/io/bytes.h"

#include <filesystem>
#include <optional>

namespace ingot {

namespace fs = std::filesystem;

/// What tells one version of one file from any other. Symbolic links are followed.
struct FileStamp {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::uint64_t size = 0;
    std::int64_t modifiedNs = 0;

    static std::optional<FileStamp> of(const fs::path& path);
    bool operator==(const FileStamp&) const = default;
};

/// A regular file, read with pread: a mapped file that someone truncates would kill the process.
struct InputFile {
    fs::path path; ///< As it was reached, links unresolved, so that its siblings are found beside it.
    FileStamp stamp;
    Bytes bytes;

    /// Throws Error with the path and the cause. Any number of files can be open at once.
    static InputFile open(const fs::path& path);
    [[nodiscard]] bool changedOnDisk() const { return FileStamp::of(path) != stamp; }
};

/// By their names alone, so both should be canonical.
bool isWithin(const fs::path& path, const fs::path& folder);

/// Resolves a file name that came out of a model (a shard, external data) against the model's folder.
/// Throws Error if it leads outside, by `..`, an absolute path or a link, other than into a Hugging Face
/// cache's own `blobs` folder. The file need not exist.
fs::path resolveInside(const fs::path& folder, std::string_view name);

} // namespace ingot
