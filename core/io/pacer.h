#pragma once

#include <chrono>

namespace ingot {

/// Says when long work should show its results so far: often enough to look alive, and never so often that showing
/// them takes most of the time.
class Pacer {
public:
    explicit Pacer(std::chrono::milliseconds interval = std::chrono::milliseconds(250))
        : interval_(interval), due_(Clock::now() + interval) {}

    /// Calls `show` if it is time to.
    template <typename Show>
    void offer(const Show& show) {
        if (const Clock::time_point start = Clock::now(); start >= due_) {
            show();
            due_ = Clock::now() + interval_ + 4 * (Clock::now() - start);
        }
    }

private:
    using Clock = std::chrono::steady_clock;

    std::chrono::milliseconds interval_;
    Clock::time_point due_;
};

} // namespace ingot
