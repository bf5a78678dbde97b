#pragma once

#include "core/io/descriptor.h"
#include "core/io/input_file.h"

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
    Descriptor file_;
};

/// A hidden folder beside a destination, where its files are written before one rename puts them in place.
/// It goes when this object does; if the process is killed, with the next Staging in that place.
class Staging {
public:
    explicit Staging(const fs::path& destination);
    ~Staging();
    Staging(const Staging&) = delete;
    Staging& operator=(const Staging&) = delete;

    /// Throws Error unless the disk has this much room.
    void requireSpace(std::uint64_t bytes) const;
    /// Until it is committed, the file has a name that no loader knows.
    StagedFile create(const fs::path& name, std::uint64_t size);
    /// Removes the files created so far.
    void clear();

    /// Moves the files beside the destination, in the order of their creation, and then removes the superseded ones.
    void commitFiles(std::span<const fs::path> superseded);
    /// Makes the files the destination folder, along with all that it holds now but the superseded ones.
    void commitFolder(std::span<const fs::path> superseded);

private:
    [[nodiscard]] fs::path pathOf(std::size_t file) const { return folder_ / (std::to_string(file) + ".partial"); }

    fs::path destination_;
    fs::path folder_;
    Descriptor lock_;
    std::vector<fs::path> names_;
};

} // namespace ingot
