#pragma once

#include <functional>

namespace ingot::bench {

/// All in milliseconds. A stall is a time in which the event loop did not serve a one-millisecond timer.
struct Timing {
    double elapsed = 0;
    double cpu = 0; ///< Of all threads.
    double longestStall = 0;
    double longestStallCpu = 0; ///< Of the GUI thread alone, so other programs hardly disturb it.
};

Timing timingOf(const std::function<void()>& action);

} // namespace ingot::bench
