#pragma once

#include "core/io/input_file.h"

namespace ingot {

/// Two model-written texts with nothing in common: one to tune on, and one to judge by.
extern const std::string_view calibrationText;
extern const std::string_view evaluationText;

/// In bytes. A few pages are enough to tune on or to judge by.
inline constexpr std::uint64_t longestText = std::uint64_t{1} << 20;

/// A file's text, which must be UTF-8 and within that limit; for no path, the built-in one. Throws Error.
std::string readText(const fs::path& path, std::string_view builtIn);

} // namespace ingot
