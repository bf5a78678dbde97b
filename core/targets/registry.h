#pragma once

#include "core/targets/target.h"

namespace ingot {

std::span<const Target* const> allTargets();

/// The target of this name or, for an empty name, the usual one for the format. Throws Error.
const Target& findTarget(std::string_view name, std::string_view format);

} // namespace ingot
