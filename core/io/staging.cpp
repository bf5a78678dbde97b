#include "core/io/staging.h"

#include "core/io/disk.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cstdio>
#include <set>

namespace ingot {
namespace {

constexpr std::string_view stagingPrefix = ".ingot-partial-";

Descriptor openFolder(const fs::path& folder) {
    return Descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/// A lock dies with its process, so a folder that can be locked has been abandoned.
Descriptor tryLock(const fs::path& folder) {
    Descriptor lock = openFolder(folder);
    return lock.isOpen() && ::flock(lock.number(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Descriptor();
}

void removeAbandoned(const fs::path& parent) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(parent, ignored)) {
        if (entry.path().filename().string().starts_with(stagingPrefix) && tryLock(entry.path()).isOpen()) {
            fs::remove_all(entry.path(), ignored);
        }
    }
}

void syncFolder(const fs::path& folder) {
    ::fsync(openFolder(folder).number());
}

/// Links into `fresh` whatever `old` holds that is neither there already nor superseded.
void carryOver(const fs::path& old, const fs::path& fresh, const std::set<fs::path>& superseded) {
    for (const fs::directory_entry& entry : fs::directory_iterator(old)) {
        const fs::path place = fresh / entry.path().filename();
        if (entry.is_directory() && !entry.is_symlink()) {
            fs::create_directory(place);
            carryOver(entry.path(), place, superseded);
        } else if (!fs::exists(fs::symlink_status(place)) && !superseded.contains(entry.path())) {
            fs::create_hard_link(entry.path(), place);
        } else if (fs::is_directory(fs::symlink_status(place))) {
            fail("{}: is in the way of a folder of that name; move it first", entry.path().string());
        }
    }
    fs::permissions(fresh, fs::status(old).permissions() | fs::perms::owner_all);
}

} // namespace

StagedFile::StagedFile(const fs::path& path, fs::path shownAs, std::uint64_t size)
    : shownAs_(std::move(shownAs)), file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    if (!file_.isOpen()) {
        failSystem(shownAs_, "create it");
    }
    // Only a hint, for speed: whatever makes it fail will fail a write too. A guess must not fill the disk.
    if (size < freeSpace(path) / 2) {
        (void)::fallocate(file_.number(), 0, 0, static_cast<off_t>(size));
    }
}

void StagedFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
    writeAt(file_, offset, bytes, shownAs_);
    // Starts the write-back, so that the disk works while we do. A small write's neighbours are likely still to come.
    if (bytes.size() >= bestWrite / 8) {
        ::sync_file_range(file_.number(), static_cast<off_t>(offset), static_cast<off_t>(bytes.size()),
                          SYNC_FILE_RANGE_WRITE);
    }
}

void StagedFile::finish(std::uint64_t size) const {
    if (::ftruncate(file_.number(), static_cast<off_t>(size)) != 0 || ::fsync(file_.number()) != 0) {
        failSystem(shownAs_, "write it");
    }
}

Staging::Staging(const fs::path& destination) : destination_(destination) {
    const fs::path parent = destination.parent_path();
    std::error_code ignored;
    fs::create_directories(parent, ignored);
    removeAbandoned(parent);
    std::string pattern = parent / (std::string(stagingPrefix) + "XXXXXX");
    if (::mkdtemp(pattern.data()) == nullptr) {
        failSystem(destination, "write there");
    }
    folder_ = pattern;
    lock_ = tryLock(folder_);
}

Staging::~Staging() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
}

void Staging::requireSpace(std::uint64_t bytes) const {
    requireFreeSpace(folder_, bytes, destination_);
}

StagedFile Staging::create(const fs::path& name, std::uint64_t size) {
    names_.push_back(name);
    return {pathOf(names_.size() - 1), name == destination_.filename() ? destination_ : destination_ / name, size};
}

void Staging::clear() {
    for (; !names_.empty(); names_.pop_back()) {
        fs::remove(pathOf(names_.size() - 1));
    }
}

void Staging::commitFiles(std::span<const fs::path> superseded) {
    const fs::path parent = destination_.parent_path();
    for (std::size_t file = 0; file < names_.size(); ++file) {
        const fs::path place = parent / names_[file];
        std::error_code ignored;
        fs::create_directories(place.parent_path(), ignored);
        if (fs::is_regular_file(fs::symlink_status(place, ignored))) {
            fs::permissions(pathOf(file), fs::status(place).permissions());
        }
        if (std::rename(pathOf(file).c_str(), place.c_str()) != 0) {
            failSystem(place, "put it in place");
        }
        syncFolder(place.parent_path());
    }
    for (const fs::path& name : superseded) {
        std::error_code ignored;
        fs::remove(parent / name, ignored);
    }
}

void Staging::commitFolder(std::span<const fs::path> superseded) {
    const fs::path fresh = folder_ / "folder";
    const bool replaces = fs::exists(destination_);
    std::set<fs::path> folders{fresh};
    try {
        fs::create_directory(fresh);
        for (std::size_t file = 0; file < names_.size(); ++file) {
            fs::create_directories(*folders.insert((fresh / names_[file]).parent_path()).first);
            fs::rename(pathOf(file), fresh / names_[file]);
        }
        if (replaces) {
            std::set<fs::path> stale;
            std::ranges::transform(superseded, std::inserter(stale, stale.end()),
                                   [&](const fs::path& name) { return destination_ / name; });
            carryOver(destination_, fresh, stale);
        }
    } catch (const fs::filesystem_error& error) {
        fail("{}: cannot be replaced, and is unchanged: {}: {}", destination_.string(),
             error.path1().filename().string(), error.code().message());
    }
    std::ranges::for_each(folders, syncFolder);
    if (::renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, destination_.c_str(), replaces ? RENAME_EXCHANGE : 0) != 0) {
        failSystem(destination_,
                   replaces ? "swap it for the new folder (export under a new name instead)" : "put it in place");
    }
    syncFolder(destination_.parent_path());
}

} // namespace ingot
