#include "core/io/disk.h"

#include "core/io/text.h"

#include <algorithm>

namespace ingot {
namespace {

/// What every spelling of a path has in common, whichever letters the drive takes for the same.
std::string asciiOutline(const fs::path& path) {
    std::string text = lowerCase(path.string());
    std::erase_if(text, [](unsigned char letter) { return letter >= 0x80; });
    return text;
}

/// Two canonical paths that exist lead to different files if a folder lists both names at which they part.
bool areListedApart(const fs::path& a, const fs::path& b) {
    auto other = b.begin();
    for (const fs::path& name : a) {
        if (other == b.end()) {
            return true;
        }
        if (name != *other) {
            const std::vector<fs::path> names = namesIn(firstParts(a, std::distance(b.begin(), other)));
            if (std::ranges::count(names, name) != 0 && std::ranges::count(names, *other) != 0) {
                return true;
            }
        }
        ++other;
    }
    return other != b.end();
}

} // namespace

void failSystem(const fs::path& path, std::string_view action) {
    const std::string cause = lastSystemError().message();
    fail("{}: cannot {}: {}", path.string(), action, cause);
}

bool readAt(const File& file, std::uint64_t offset, std::span<std::byte> out, const fs::path& shownAs) {
    for (std::size_t done = 0; done < out.size();) {
        const std::optional<std::size_t> count = file.readSome(offset + done, out.subspan(done));
        if (!count) {
            failSystem(shownAs, "read it");
        }
        if (*count == 0) {
            return false;
        }
        done += *count;
    }
    return true;
}

void writeAt(const File& file, std::uint64_t offset, std::span<const std::byte> bytes, const fs::path& shownAs) {
    for (std::size_t done = 0; done < bytes.size();) {
        const std::optional<std::size_t> count = file.writeSome(offset + done, bytes.subspan(done));
        if (!count) {
            failSystem(shownAs, "write it");
        }
        done += *count;
    }
}

void requireFreeSpace(const fs::path& folder, std::uint64_t bytes, const fs::path& shownAs) {
    if (const std::uint64_t free = freeSpace(folder); free < bytes) {
        fail("{}: needs {}, and the disk has only {} free", shownAs.string(), formatBytes(bytes), formatBytes(free));
    }
}

bool isPresent(const fs::path& path) {
    return fileTypeOf(path, Links::Followed) != fs::file_type::not_found;
}

bool isRegularFile(const fs::path& path) {
    return fileTypeOf(path, Links::Followed) == fs::file_type::regular;
}

bool isDirectory(const fs::path& path, Links links) {
    return fileTypeOf(path, links) == fs::file_type::directory;
}

bool isTaken(const fs::path& path) {
    return fileTypeOf(path, Links::NotFollowed) != fs::file_type::not_found;
}

bool isSameFile(const fs::path& a, const fs::path& b) {
    const std::optional<FileStamp> first = FileStamp::of(a);
    const std::optional<FileStamp> second = FileStamp::of(b);
    if (!first || !second || first->device != second->device || first->inode == second->inode) {
        return first && second && first->device == second->device;
    }
    // exfat-fuse and CIFS give each spelling an inode of its own, and only the drive knows which letters it folds.
    std::error_code ignored;
    const fs::path one = realPath(a, ignored);
    const fs::path other = realPath(b, ignored);
    const bool lookAlike =
        asciiOutline(one) == asciiOutline(other) ||
        (first->size == second->size && first->modifiedNs == second->modifiedNs && isRegularFile(one));
    return lookAlike && !areListedApart(one, other);
}

std::vector<fs::path> namesIn(const fs::path& folder) {
    std::error_code ignored;
    return namesIn(folder, ignored);
}

fs::path realPath(const fs::path& path) {
    std::error_code error;
    fs::path real = realPath(path, error);
    if (error) {
        throw fs::filesystem_error("resolve", path, error);
    }
    return real;
}

fs::path firstParts(fs::path path, std::ptrdiff_t count) {
    // Joining the parts anew would lose one of the two backslashes that start a network path.
    for (auto extra = std::distance(path.begin(), path.end()) - count; extra > 0; --extra) {
        path = path.parent_path();
    }
    return path;
}

void removeAll(const fs::path& path) {
    if (isDirectory(path, Links::NotFollowed)) {
        for (const fs::path& name : namesIn(path)) {
            removeAll(path / name);
        }
    }
    std::ignore = removeName(path);
}

Listing listFolder(const fs::path& folder, const fs::path& destination) {
    Listing listing;
    for (std::vector<fs::path> waiting(1); !waiting.empty();) {
        const fs::path within = std::move(waiting.back());
        waiting.pop_back();
        std::error_code error;
        for (const fs::path& name : namesIn(folder / within, error)) {
            const fs::path relative = within / name;
            const bool isFolder = isDirectory(folder / relative, Links::NotFollowed);
            if (name.string().starts_with(".ingot-") || (isFolder && isSameFile(folder / relative, destination))) {
                continue;
            }
            if (!isFolder) {
                listing.files.insert(relative.generic_string());
            } else if (name == ".git" || name == ".cache") {
                listing.passedOver.insert(relative.generic_string());
            } else {
                waiting.push_back(relative);
            }
        }
        if (error) {
            fail("{}: cannot list its files: {}", folder.string(), error.message());
        }
    }
    return listing;
}

} // namespace ingot
