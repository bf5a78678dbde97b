#pragma once

#include <string_view>

namespace ingot {

/// `*`, `?`, `[a-z]` and `[!a-z]`, over the whole name. A backslash makes the next character plain.
bool globMatches(std::string_view glob, std::string_view name);

} // namespace ingot
