#include "core/io/staging.h"

#include "core/io/disk.h"

#include <algorithm>
#include <ranges>

namespace ingot {
namespace {

/// Lies in a folder while files are moved into it, and holds the name of the one that comes last.
constexpr std::string_view markerName = ".ingot-incomplete";

void require(std::error_code error, const fs::path& from, const fs::path& to = {}) {
    if (error) {
        throw fs::filesystem_error("commit", from, to, error);
    }
}

/// Renames that are undone unless they are kept.
class Moves {
public:
    Moves() = default;
    Moves(const Moves&) = delete;
    Moves& operator=(const Moves&) = delete;
    ~Moves() {
        for (const auto& [from, to] : done_ | std::views::reverse) {
            // To go on past a failure would put old files beside a new one.
            if (moveToFreeName(to, from)) {
                break;
            }
        }
    }

    /// Throws filesystem_error.
    void add(const fs::path& from, const fs::path& to) {
        require(makeFolders(to.parent_path()), to.parent_path());
        require(moveToFreeName(from, to), from, to);
        done_.emplace_back(from, to);
        unsynced_.insert({from.parent_path(), to.parent_path()});
    }
    /// Keeps a power cut from reordering the moves so far with those to come.
    void sync() { std::ranges::for_each(std::exchange(unsynced_, {}), syncFolder); }
    void keep() { done_.clear(); }

private:
    std::vector<std::pair<fs::path, fs::path>> done_;
    std::set<fs::path> unsynced_;
};

} // namespace

StagedFile::StagedFile(const fs::path& path, fs::path shownAs, std::uint64_t size)
    : shownAs_(std::move(shownAs)), file_(File::create(path)) {
    if (!file_.isOpen()) {
        failSystem(shownAs_, "create it");
    }
    // Only a hint, for speed: whatever makes it fail will fail a write too. A guess must not fill the disk.
    if (size < freeSpace(path.parent_path() / ".") / 2) {
        file_.reserve(size);
    }
}

void StagedFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
    writeAt(file_, offset, bytes, shownAs_);
    // Starts the write-back, so that the disk works while we do. A small write's neighbours are likely still to come.
    if (bytes.size() >= bestWrite / 8) {
        file_.startWriteBack(offset, bytes.size());
    }
}

void StagedFile::finish(std::uint64_t size) const {
    if (!file_.finish(size)) {
        failSystem(shownAs_, "write it");
    }
}

Staging::Staging(const fs::path& destination, bool isFolder)
    : destination_(destination), home_(isFolder ? destination : destination.parent_path()),
      folder_(isTaken(home_) ? home_ : destination.parent_path(), HeldFolder::Purpose::Staging, destination) {
    for (const fs::path& place : std::set{home_, destination.parent_path()}) {
        folder_.removeAbandoned(place);
    }
}

void Staging::requireSpace(std::uint64_t bytes) const {
    requireFreeSpace(folder_.path(), bytes, destination_);
}

StagedFile Staging::create(const fs::path& name, std::uint64_t size) {
    const fs::path path = folder_.path() / fmt::format("{}.partial", pathsByName_.size());
    if (!pathsByName_.emplace(name, path).second) {
        fail("{}: two of the files to be written have this name", (home_ / name).string());
    }
    return {path, home_ / name, size};
}

void Staging::clear() {
    for (const auto& [name, path] : std::exchange(pathsByName_, {})) {
        std::ignore = removeName(path);
    }
}

bool Staging::commitAsNewFolder() try {
    if (isTaken(destination_)) {
        return false;
    }
    const fs::path fresh = folder_.path() / "folder";
    Moves moves;
    for (const auto& [name, path] : pathsByName_) {
        moves.add(path, fresh / name);
    }
    moves.sync();
    if (const std::error_code error = moveToFreeName(fresh, destination_)) {
        if (isTaken(destination_)) {
            return false;
        }
        throw fs::filesystem_error("rename", fresh, destination_, error);
    }
    moves.keep();
    syncFolder(destination_.parent_path());
    return true;
} catch (const fs::filesystem_error& error) {
    fail("{}: cannot put {} in place: {}", destination_.string(),
         (error.path2().empty() ? error.path1() : error.path2()).filename().string(), error.code().message());
}

void Staging::commitIntoHome(std::span<const fs::path> leaving, std::span<const fs::path> arriving,
                             bool replacesLast) try {
    const fs::path& last = arriving.back();
    const fs::path marker = home_ / markerName;
    for (const fs::path& name : arriving) {
        copyPermissions(home_ / name, pathsByName_.at(name));
    }
    Moves moves;
    if (home_ == destination_ && !isHalfCommitted(home_)) {
        const std::string text = last.generic_string();
        {
            const StagedFile file(folder_.path() / "marker", marker, text.size());
            file.write(0, std::as_bytes(std::span(text)));
            file.finish(text.size());
        }
        require(removeName(marker), marker);
        moves.add(folder_.path() / "marker", marker);
    }
    for (std::size_t number = 0; const fs::path& name : leaving) {
        if (isTaken(home_ / name)) {
            moves.add(home_ / name, folder_.path() / fmt::format("{}.old", number));
            if (number++ == 0) {
                moves.sync();
            }
        }
    }
    for (const fs::path& name : arriving.first(arriving.size() - 1)) {
        moves.add(pathsByName_.at(name), home_ / name);
    }
    moves.sync();
    if (replacesLast) {
        require(moveOver(pathsByName_.at(last), home_ / last), pathsByName_.at(last), home_ / last);
    } else {
        moves.add(pathsByName_.at(last), home_ / last);
    }
    moves.keep();
    syncFolder((home_ / last).parent_path());
    if (home_ == destination_) {
        std::ignore = removeName(marker);
    }
} catch (const fs::filesystem_error& error) {
    const bool isArrival = !error.path2().empty() && !isWithin(error.path2(), folder_.path());
    fail("{}: cannot be {}, so nothing was written: {}", (isArrival ? error.path2() : error.path1()).string(),
         isArrival ? "put in place" : "replaced", error.code().message());
}

bool isHalfCommitted(const fs::path& folder) {
    if (!isRegularFile(folder / markerName)) {
        return false;
    }
    const Bytes last = InputFile::open(folder / markerName).bytes;
    return !isTaken(folder / last.slice(0, std::min<std::uint64_t>(last.size(), 4096)).toString());
}

} // namespace ingot
