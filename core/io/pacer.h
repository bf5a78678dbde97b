#pragma once

#include <chrono>

namespace ingot {

/// Says when long work should show its results so far: often enough to look alive, and never so often that showing
/// them takes most of the time.
class Pacer {
public:
    /// Calls `show` if it is time to.
    template <typename Show>
    void offer(const Show& show) {
        if (const Clock::time_point start = Clock::now(); start >= due_) {
            show();
            due_ = Clock::now() + interval + 4 * (Clock::now() - start);
        }
    }

private:
    using Clock = std::chrono::steady_clock;
    static constexpr std::chrono::milliseconds interval{250};

    Clock::time_point due_ = Clock::now() + interval;
};

} // namespace ingot
