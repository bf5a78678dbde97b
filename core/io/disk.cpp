#include "core/io/disk.h"

#include "core/io/text.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>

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
    fs::path folder;
    auto other = b.begin();
    for (const fs::path& name : a) {
        if (other == b.end()) {
            return true;
        }
        if (name != *other) {
            const std::vector<fs::path> names = namesIn(folder);
            if (std::ranges::count(names, name) != 0 && std::ranges::count(names, *other) != 0) {
                return true;
            }
        }
        folder /= name;
        ++other;
    }
    return other != b.end();
}

} // namespace

bool readAt(const Descriptor& file, std::uint64_t offset, std::span<std::byte> out, const fs::path& shownAs) {
    while (!out.empty()) {
        const ssize_t count = ::pread(file.number(), out.data(), out.size(), static_cast<off_t>(offset));
        if (count < 0) {
            failSystem(shownAs, "read it");
        }
        if (count == 0) {
            return false;
        }
        out = out.subspan(static_cast<std::size_t>(count));
        offset += static_cast<std::uint64_t>(count);
    }
    return true;
}

void writeAt(const Descriptor& file, std::uint64_t offset, std::span<const std::byte> bytes, const fs::path& shownAs) {
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t count =
            ::pwrite(file.number(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
        if (count < 0) {
            failSystem(shownAs, "write it");
        }
        done += static_cast<std::size_t>(count);
    }
}

std::uint64_t freeSpace(const fs::path& folder) {
    std::error_code unknown;
    const fs::space_info space = fs::space(folder, unknown);
    return unknown || space.capacity == 0 ? std::numeric_limits<std::uint64_t>::max() : space.available;
}

void requireFreeSpace(const fs::path& folder, std::uint64_t bytes, const fs::path& shownAs) {
    if (const std::uint64_t free = freeSpace(folder); free < bytes) {
        fail("{}: needs {}, and the disk has only {} free", shownAs.string(), formatBytes(bytes), formatBytes(free));
    }
}

std::vector<fs::path> namesIn(const fs::path& folder) {
    std::vector<fs::path> names;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); entry != fs::end(entry); entry.increment(error)) {
        names.push_back(entry->path().filename());
    }
    return names;
}

bool isTaken(const fs::path& path) {
    std::error_code ignored;
    return fs::exists(fs::symlink_status(path, ignored));
}

bool isSameFile(const fs::path& a, const fs::path& b) {
    const std::optional<FileStamp> first = FileStamp::of(a);
    const std::optional<FileStamp> second = FileStamp::of(b);
    if (!first || !second || first->device != second->device || first->inode == second->inode) {
        return first && second && first->device == second->device;
    }
    // exfat-fuse and CIFS give each spelling an inode of its own, and only the drive knows which letters it folds.
    std::error_code ignored;
    const fs::path one = fs::canonical(a, ignored);
    const fs::path other = fs::canonical(b, ignored);
    const bool lookAlike =
        asciiOutline(one) == asciiOutline(other) ||
        (first->size == second->size && first->modifiedNs == second->modifiedNs && fs::is_regular_file(one, ignored));
    return lookAlike && !areListedApart(one, other);
}

std::error_code moveToFreeName(const fs::path& from, const fs::path& to) {
    int result = ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE);
    if (result != 0 && errno == EINVAL) {
        // NFS and FUSE do not take the flag, but the kernel has just found the name free.
        result = std::rename(from.c_str(), to.c_str());
    }
    return {result == 0 ? 0 : errno, std::generic_category()};
}

Listing listFolder(const fs::path& folder, const fs::path& destination) {
    Listing listing;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error); entry != fs::end(entry); entry.increment(error)) {
        const std::string name = entry->path().filename().string();
        const std::string relative = entry->path().lexically_relative(folder).string();
        std::error_code ignored;
        const bool isFolder = entry->is_directory(ignored) && !entry->is_symlink(ignored);
        if (name.starts_with(".ingot-") || (isFolder && isSameFile(entry->path(), destination))) {
            entry.disable_recursion_pending();
        } else if (!isFolder) {
            listing.files.insert(relative);
        } else if (name == ".git" || name == ".cache") {
            listing.passedOver.insert(relative);
            entry.disable_recursion_pending();
        }
    }
    if (error) {
        fail("{}: cannot list its files: {}", folder.string(), error.message());
    }
    return listing;
}

} // namespace ingot
