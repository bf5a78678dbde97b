#pragma once

#include "core/io/error.h"

#include <string>

namespace ingot::test {

/// The message of the Error that the action throws.
template <typename Action>
std::string errorOf(const Action& action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "(no error)";
}

} // namespace ingot::test
