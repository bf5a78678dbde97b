#pragma once

#include <string_view>

namespace ingot {

/// If a file that starts with `head` is something that is often saved under a model's name, says what it is and
/// what to do. Otherwise returns nothing.
std::string_view describeImpostor(std::string_view head);

} // namespace ingot
