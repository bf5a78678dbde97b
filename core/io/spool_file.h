#pragma once

#include "core/io/system.h"

namespace ingot {

/// Room on a real disk for what is made of a file: its unpacked copy, or its tuned weights. Not even a kill leaves it
/// behind.
class SpoolFile {
public:
    /// Takes the first that will do of $TMPDIR, the system's temporary folders and the original's folder. Throws Error.
    explicit SpoolFile(const fs::path& original);

    [[nodiscard]] std::uint64_t size() const { return size_; }
    /// Throws Error unless the disk has room for it to grow to this size.
    void requireRoomFor(std::uint64_t size) const;
    void append(std::span<const std::byte> bytes);
    /// Safe from any thread, for a range within size().
    void read(std::uint64_t offset, std::span<std::byte> out) const;

private:
    fs::path folder_;
    fs::path shownAs_;
    File file_;
    std::uint64_t size_ = 0;
};

} // namespace ingot
