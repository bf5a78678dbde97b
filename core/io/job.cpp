#include "core/io/job.h"

#include "core/io/error.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <mutex>
#include <optional>

namespace ingot {
namespace {

thread_local Job* currentJob = nullptr;

} // namespace

Job::Scope::Scope(Job& job) : previous_(std::exchange(currentJob, &job)) {}

Job::Scope::~Scope() {
    currentJob = previous_;
}

Job& Job::current() {
    static Job unwatched;
    return currentJob ? *currentJob : unwatched;
}

void Job::throwIfCancelled() const {
    if (cancelled_) {
        throw Cancelled();
    }
}

void Job::begin(std::uint64_t total) {
    done_ = 0;
    total_ = total;
}

void Job::setStep(std::size_t step, std::size_t steps) {
    begin(0);
    step_ = step;
    steps_ = steps;
}

double Job::fraction() const {
    const auto total = static_cast<double>(total_);
    const double ofStep = total == 0 ? 0 : std::min(1.0, static_cast<double>(done_) / total);
    return (static_cast<double>(step_) + ofStep) / static_cast<double>(steps_);
}

void parallelFor(std::size_t count, const std::function<void(std::size_t)>& body) {
    Job& job = Job::current();
    std::atomic<std::size_t> next = 0;
    // Of very many items, each is likely too small to pay for its own turn at the counter.
    const std::size_t draw = std::clamp<std::size_t>(count / 1024, 1, 64);
    std::once_flag failed;
    std::exception_ptr failure;

    // Workers draw from one counter, so files are read and written nearly in order. Exceptions stay out of
    // TBB, which would silently cut short the loops nested in this one.
    const auto work = [&](std::size_t /*worker*/) {
        const Job::Scope scope(job);
        try {
            for (std::size_t first = next.fetch_add(draw); first < count; first = next.fetch_add(draw)) {
                for (std::size_t index = first; index < std::min(count, first + draw); ++index) {
                    job.throwIfCancelled();
                    body(index);
                }
            }
        } catch (...) {
            next = count;
            std::call_once(failed, [&] { failure = std::current_exception(); });
        }
    };
    if (count <= 1) {
        work(0);
    } else {
        tbb::parallel_for(std::size_t{0}, std::min(count, threadCount()), work);
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

void limitThreads(std::size_t count) {
    static std::optional<tbb::global_control> limit;
    limit.emplace(tbb::global_control::max_allowed_parallelism, count);
}

std::size_t threadCount() {
    return tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
}

} // namespace ingot
