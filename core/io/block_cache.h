#pragma once

#include "core/io/bytes.h"

#include <functional>

namespace ingot {

/// Lets a source that makes its bytes in blocks serve reads of less than a block. Each thread keeps the blocks that it
/// made last, so there is no lock, and memory does not grow with the number of sources.
class BlockCache {
public:
    /// A thread keeps at most this many of this source's blocks.
    explicit BlockCache(std::size_t blocksKept = 1);

    /// The block, made now unless this thread has it. Valid until this thread asks any cache for another.
    [[nodiscard]] std::span<const std::byte> get(std::size_t block, std::size_t size,
                                                 const std::function<void(std::span<std::byte>)>& make) const;

private:
    std::uint64_t serial_; ///< Unlike an address, never reused.
    std::size_t blocksKept_;
};

} // namespace ingot
