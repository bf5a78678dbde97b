#pragma once

#include <string>

namespace ingot {

/// `*`, `?` and `[…]`, over the whole name.
bool globMatches(const std::string& glob, const std::string& name);

bool errorsGoToTerminal();

} // namespace ingot
