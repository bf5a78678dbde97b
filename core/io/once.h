#pragma once

#include <functional>
#include <memory>

namespace ingot {

/// Like std::call_once, but threads that arrive during the call help with its parallel loops.
/// A call that throws is tried again by the next caller.
class Once {
public:
    Once();
    ~Once();
    Once(const Once&) = delete;
    Once& operator=(const Once&) = delete;

    void operator()(const std::function<void()>& function);

private:
    struct Flag;
    std::unique_ptr<Flag> flag_;
};

} // namespace ingot
