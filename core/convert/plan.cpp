#include "core/convert/plan.h"

#include <fmt/core.h>

namespace ingot {

std::string Rule::effect() const {
    if (action != Action::Convert || (!cast && !scheme)) {
        return action == Action::Drop ? "drop" : "keep";
    }
    std::string text = scheme ? scheme->name() : std::string(nameOf(*cast));
    if (scheme && fit) {
        text += fmt::format(" ({})", nameOf(*fit));
    }
    if (scheme && cast) {
        text += fmt::format(", the rest {}", nameOf(*cast));
    }
    return clamp ? text + ", clamped" : text;
}

} // namespace ingot
