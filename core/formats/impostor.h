#pragma once

#include "core/io/input_file.h"

namespace ingot {

/// The start of a file, by which it is recognized.
std::string headOf(const InputFile& file);

/// If a file that starts with `head` is something that is often saved under a model's name, says what it is and
/// what to do. Otherwise returns nothing.
std::string_view describeImpostor(std::string_view head);

} // namespace ingot
