#include "core/io/scratch.h"

#include "core/io/per_thread.h"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace ingot::detail {
namespace {

constexpr std::align_val_t cacheLine{64};

void release(std::span<std::byte> block) {
    ::operator delete(block.data(), cacheLine);
}

/// Idle blocks, smallest first.
struct Pool {
    std::array<std::span<std::byte>, 12> blocks;

    Pool() = default;
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;
    ~Pool() { std::ranges::for_each(blocks, release); }
};

} // namespace

std::span<std::byte> borrowBlock(std::size_t size) {
    auto& pool = perThread<Pool>();
    size = std::max<std::size_t>(size, 4096);
    auto* const fit = std::ranges::find_if(pool.blocks, [&](auto block) { return block.size() >= size; });
    if (fit == pool.blocks.end() || fit->size() / 8 > size) {
        return {static_cast<std::byte*>(::operator new(size, cacheLine)), size};
    }
    std::rotate(pool.blocks.begin(), fit, fit + 1);
    return std::exchange(pool.blocks.front(), {});
}

void returnBlock(std::span<std::byte> block) noexcept {
    constexpr std::size_t largestKept = std::size_t{12} << 20;
    if (block.size() <= largestKept) {
        auto& pool = perThread<Pool>();
        std::swap(block, pool.blocks.front());
        auto* const larger = std::find_if(pool.blocks.begin() + 1, pool.blocks.end(),
                                          [&](auto other) { return other.size() > pool.blocks.front().size(); });
        std::rotate(pool.blocks.begin(), pool.blocks.begin() + 1, larger);
    }
    release(block);
}

} // namespace ingot::detail
