#pragma once

#include "core/io/held_folder.h"

#include <map>

namespace ingot {

/// A file that threads fill in any order.
class StagedFile {
public:
    /// Smaller writes cost more for each byte, and larger ones no less.
    static constexpr std::uint64_t bestWrite = std::uint64_t{2} << 20;

    /// `shownAs` is its name in errors. Room is set aside for `size`, which may be a guess.
    StagedFile(const fs::path& path, fs::path shownAs, std::uint64_t size);

    void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
    /// Ends it at this size, and waits until it is on disk.
    void finish(std::uint64_t size) const;

private:
    fs::path shownAs_;
    File file_;
};

/// Where an output's files are written out of sight, and from where renames put them in place. It needs nothing of a
/// drive but renames, and lies inside a destination folder that exists, which may be a mount point.
class Staging {
public:
    /// `destination` is an absolute path.
    Staging(const fs::path& destination, bool isFolder);

    /// The folder that the files end up in.
    [[nodiscard]] const fs::path& home() const { return home_; }
    /// Throws Error unless the disk has this much room.
    void requireSpace(std::uint64_t bytes) const;
    /// Until it is committed, the file has a name that no loader knows.
    StagedFile create(const fs::path& name, std::uint64_t size);
    /// Removes the files created so far.
    void clear();

    /// Makes the files the destination folder, with one rename. Returns false if there is such a folder.
    [[nodiscard]] bool commitAsNewFolder();
    /// Moves the files into home(), in the order of `arriving`, whose last is one without which nothing loads.
    /// Before that, those of `leaving` go, in their order, so that old and new files never meet.
    /// If a move fails, all are undone. With `replacesLast`, the last takes its namesake's place in one step.
    void commitIntoHome(std::span<const fs::path> leaving, std::span<const fs::path> arriving, bool replacesLast);

private:
    fs::path destination_;
    fs::path home_;
    HeldFolder folder_;
    std::map<fs::path, fs::path> pathsByName_;
};

/// Whether a kill or a power cut came while files were being moved into this folder.
bool isHalfCommitted(const fs::path& folder);

} // namespace ingot
