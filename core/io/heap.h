#pragma once

namespace ingot {

/// Gives the system back the memory that the allocator keeps for threads which have freed it.
void releaseFreeMemory();

} // namespace ingot
