#pragma once

#include "core/io/input_file.h"

namespace ingot::archive {

class SpoolPool;

/// Gives random access to the deflated members of one zip archive.
class Inflater {
public:
    explicit Inflater(const fs::path& archive);

    /// The member's content. Its start is unpacked whenever it is read; a read of more unpacks it to disk, once, and
    /// throws Error unless it has this size and checksum.
    [[nodiscard]] Bytes inflated(std::string name, const Bytes& deflated, std::uint64_t size, std::uint32_t crc) const;

private:
    std::shared_ptr<SpoolPool> spools_;
};

} // namespace ingot::archive
