#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace ingot {

/// Something could not be done. The message is for the user, and names the file and the cause.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Unwinds work whose Job was cancelled.
class Cancelled : public std::exception {
public:
    [[nodiscard]] const char* what() const noexcept override { return "cancelled"; }
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
    throw Error(fmt::format(format, std::forward<Args>(args)...));
}

} // namespace ingot
