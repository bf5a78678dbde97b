#include "tests/bench/window/timing.h"

#include <QTimer>

#include <ctime>
#include <utility>

namespace ingot::bench {
namespace {

class Stopwatch {
public:
    explicit Stopwatch(clockid_t clock) : clock_(clock) { lap(); }

    /// The milliseconds since the last call.
    double lap() {
        timespec time{};
        clock_gettime(clock_, &time);
        const double now = static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
        return now - std::exchange(last_, now);
    }

private:
    clockid_t clock_;
    double last_ = 0;
};

} // namespace

Timing timingOf(const std::function<void()>& action) {
    Timing timing;
    Stopwatch wall(CLOCK_MONOTONIC);
    Stopwatch thread(CLOCK_THREAD_CPUTIME_ID);
    Stopwatch process(CLOCK_PROCESS_CPUTIME_ID);
    const auto tick = [&] {
        const double stall = wall.lap();
        timing.elapsed += stall;
        timing.longestStall = std::max(timing.longestStall, stall);
        timing.longestStallCpu = std::max(timing.longestStallCpu, thread.lap());
    };
    QTimer ticker;
    ticker.setTimerType(Qt::PreciseTimer);
    QObject::connect(&ticker, &QTimer::timeout, tick);
    ticker.start(1);
    action();
    tick();
    timing.cpu = process.lap();
    return timing;
}

} // namespace ingot::bench
