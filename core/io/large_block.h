#pragma once

#include <cstddef>
#include <memory>

namespace ingot {

using LargeBlock = std::unique_ptr<void, void (*)(void*)>;

/// Uninitialized memory. From a few megabytes on it is in huge pages, since faulting in small ones takes longer than
/// filling them.
LargeBlock allocateLarge(std::size_t size);

} // namespace ingot
