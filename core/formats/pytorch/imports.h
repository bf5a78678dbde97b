#pragma once

#include "core/model/checkpoint.h"

#include <set>

namespace ingot::pytorch {

using Imports = std::set<std::string, std::less<>>;

/// Whether `torch.load` allows this class or function with `weights_only=True`.
bool isOnSafeList(std::string_view name);

/// A sentence on the imports beyond the safe list; empty if there are none.
std::string describeUnsafe(const Imports& imports);

/// Lists the imports, and warns of those beyond the safe list.
void reportImports(const Imports& imports, std::vector<Finding>& findings);

} // namespace ingot::pytorch
