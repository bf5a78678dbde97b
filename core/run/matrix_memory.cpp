#include "core/run/matrix_memory.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace ingot {
namespace {

class Lender {
public:
    void* lend(std::size_t size) {
        const std::scoped_lock lock(mutex_);
        auto block = idle_.lower_bound(size);
        if (block == idle_.end() || block->first / 2 > size) {
            makeRoomFor(size);
            block = idle_.emplace(size, allocateLarge(size));
        } else {
            idleSize_ -= block->first;
        }
        lentSize_ += block->first;
        mostLent_ = std::max(mostLent_, lentSize_);
        void* memory = block->second.get();
        lent_.emplace(memory, idle_.extract(block));
        return memory;
    }

    void takeBack(void* memory) {
        const std::scoped_lock lock(mutex_);
        const std::size_t size = idle_.insert(std::move(lent_.extract(memory).mapped()))->first;
        lentSize_ -= size;
        idleSize_ += size;
        if (lent_.empty()) {
            idle_.clear();
            idleSize_ = mostLent_ = 0;
        }
    }

private:
    using BySize = std::multimap<std::size_t, LargeBlock>;

    /// Keeping blocks may add a quarter to the peak of memory. The smallest go first, since they cost least to replace.
    void makeRoomFor(std::size_t size) {
        const std::size_t most = std::max(mostLent_, lentSize_ + size) / 4 * 5;
        while (!idle_.empty() && lentSize_ + size + idleSize_ > most) {
            idleSize_ -= idle_.extract(idle_.begin()).key();
        }
    }

    std::mutex mutex_;
    BySize idle_;
    std::map<void*, BySize::node_type> lent_;
    std::size_t idleSize_ = 0;
    std::size_t lentSize_ = 0;
    std::size_t mostLent_ = 0;
};

Lender& lender() {
    static Lender only;
    return only;
}

} // namespace

LargeBlock borrowMatrixMemory(std::size_t size) {
    constexpr std::size_t leastKept = std::size_t{1} << 20;
    if (size < leastKept) {
        return allocateLarge(size);
    }
    return {lender().lend(size), [](void* memory) { lender().takeBack(memory); }};
}

} // namespace ingot
