#include "core/io/disk.h"

#include "core/io/text.h"

namespace ingot {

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

Listing listFolder(const fs::path& folder, const fs::path& destination) {
    Listing listing;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error); entry != fs::end(entry); entry.increment(error)) {
        const std::string name = entry->path().filename().string();
        const std::string relative = entry->path().lexically_relative(folder).string();
        if (std::error_code ignored; !entry->is_directory(ignored) || entry->is_symlink(ignored)) {
            listing.files.insert(relative);
        } else if (name == ".git" || name == ".cache") {
            listing.passedOver.insert(relative);
            entry.disable_recursion_pending();
        } else if (name.starts_with(".ingot-") || fs::equivalent(entry->path(), destination, ignored)) {
            entry.disable_recursion_pending();
        }
    }
    if (error) {
        fail("{}: cannot list its files: {}", folder.string(), error.message());
    }
    return listing;
}

} // namespace ingot
