#include "app/cli/progress.h"

#include "core/io/system.h"

#include <fmt/core.h>

#include <condition_variable>
#include <mutex>
#include <utility>

namespace ingot::cli {
namespace {

std::mutex terminal;
bool isShown = false;
bool isFinished = false;

void wipe() {
    if (std::exchange(isShown, false)) {
        std::fputs("\r\033[K", stderr);
    }
}

void paint(const std::stop_token& stop, const Job& job) {
    using namespace std::chrono_literals;
    constexpr int width = 30;
    std::condition_variable_any wake;
    std::unique_lock lock(terminal);
    while (!wake.wait_for(lock, stop, 200ms, [&] { return stop.stop_requested() || isFinished; })) {
        if (job.total() > 0) {
            const int filled = static_cast<int>(job.fraction() * width);
            fmt::print(stderr, "\r[{:#<{}}{:.<{}}] {:3.0f}%", "", filled, "", width - filled, job.fraction() * 100);
            isShown = true;
        }
    }
    wipe();
}

} // namespace

Progress::Progress(const Job& job) {
    if (errorsGoToTerminal()) {
        painter_ = std::jthread(paint, std::cref(job));
    }
}

void Progress::finish() {
    const std::scoped_lock lock(terminal);
    isFinished = true;
    wipe();
}

} // namespace ingot::cli
