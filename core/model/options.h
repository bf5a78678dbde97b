#pragma once

#include <map>
#include <string>

namespace ingot {

/// The choices that only some runtimes offer, by the name of their TargetOption. A switch that is on has no value.
using Options = std::map<std::string, std::string, std::less<>>;

} // namespace ingot
