#include "core/io/block_cache.h"

#include "core/io/per_thread.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

namespace ingot {
namespace {

std::atomic<std::uint64_t> nextSerial = 1;

struct Entry {
    std::uint64_t serial = 0;
    std::size_t block = 0;
    std::vector<std::byte> content;
};

/// Latest first. There are enough for a comparison of two weights, each with its codes, scales and zero points, and
/// for the archive that those are read from.
using Recent = std::array<Entry, 12>;

/// Only one weight at a time has large blocks that are still of use, with one more for what is made from it.
void dropOldLargeBlocks(Recent& recent) {
    constexpr std::size_t large = std::size_t{1} << 20;
    int left = 4;
    for (Entry& entry : recent) {
        if (entry.content.size() > large && --left < 0) {
            entry = {};
        }
    }
}

} // namespace

BlockCache::BlockCache(std::size_t blocksKept) : serial_(nextSerial++), blocksKept_(blocksKept) {}

std::span<const std::byte> BlockCache::get(std::size_t block, std::size_t size,
                                           const std::function<void(std::span<std::byte>)>& make) const {
    auto& recent = perThread<Recent>();
    std::size_t own = 0;
    auto* const wantedOrStale = std::find_if(recent.begin(), recent.end() - 1, [&](const Entry& entry) {
        return entry.serial == serial_ && (entry.block == block || ++own == blocksKept_);
    });
    if (wantedOrStale->serial == serial_ && wantedOrStale->block == block) {
        std::rotate(recent.begin(), wantedOrStale, wantedOrStale + 1);
        return recent.front().content;
    }

    // Taken out while it is made, since that may read other blocks.
    Entry made{serial_, block, std::exchange(*wantedOrStale, {}).content};
    std::rotate(wantedOrStale, wantedOrStale + 1, recent.end());
    if (made.content.capacity() / 2 > size) {
        made.content = std::vector<std::byte>();
    }
    made.content.resize(size);
    make(made.content);
    std::ranges::rotate(recent, recent.end() - 1);
    recent.front() = std::move(made);
    dropOldLargeBlocks(recent);
    return recent.front().content;
}

} // namespace ingot
