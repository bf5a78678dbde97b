#include "core/io/large_block.h"

#include <sys/mman.h>

#include <new>

namespace ingot {
namespace {

constexpr std::size_t hugePage = std::size_t{2} << 20;

} // namespace

LargeBlock allocateLarge(std::size_t size) {
    if (size < 4 * hugePage) {
        return {::operator new(size), ::operator delete };
    }
    LargeBlock block(::operator new(size, std::align_val_t{hugePage}),
                     [](void* memory) { ::operator delete(memory, std::align_val_t{hugePage}); });
    ::madvise(block.get(), size / hugePage * hugePage, MADV_HUGEPAGE);
    return block;
}

} // namespace ingot
