#pragma once

#include "core/io/input_file.h"

namespace ingot {

/// Two model-written texts with nothing in common: one to tune on, and one to judge by.
extern const std::string_view calibrationText;
extern const std::string_view evaluationText;

/// A file's text, which must be UTF-8 and at most 1 MiB; for no path, the built-in one. Throws Error.
std::string readText(const fs::path& path, std::string_view builtIn);

} // namespace ingot
