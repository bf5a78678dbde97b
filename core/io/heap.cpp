#include "core/io/heap.h"

#include <malloc.h>

namespace ingot {

void releaseFreeMemory() {
    ::malloc_trim(0);
}

} // namespace ingot
