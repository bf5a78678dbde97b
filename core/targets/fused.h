#pragma once

#include "core/targets/target.h"

namespace ingot {

/// Marks the tensors, and those that must share a scheme with them.
std::vector<bool> withFused(const Target& target, const Checkpoint& source, std::span<const std::size_t> indexes);

} // namespace ingot
