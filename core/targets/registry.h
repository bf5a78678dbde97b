#pragma once

#include "core/targets/target.h"

namespace ingot {

std::span<const Target* const> allTargets();

/// The target of this name or, for an empty name, the usual one for the model's format. Throws Error.
const Target& findTarget(std::string_view name, const Checkpoint& source);
/// Any target's option of this name; null if there is none.
const TargetOption* findOption(std::string_view name);

} // namespace ingot
