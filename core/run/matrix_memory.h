#pragma once

#include "core/io/system.h"

namespace ingot {

/// Uninitialized memory for a matrix. Each layer needs the sizes that the last one freed, and the system would clear
/// them anew, so large blocks are kept for as long as any is in use.
LargeBlock borrowMatrixMemory(std::size_t size);

} // namespace ingot
