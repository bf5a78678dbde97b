#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace ingot {

/// Progress and cancellation for one piece of long work.
///
/// A job is ambient: it is current on the thread that holds a Scope and in every parallelFor() below it,
/// so a read that turns into a conversion, however deep, stops with it.
class Job {
public:
    class Scope {
    public:
        explicit Scope(Job& job);
        ~Scope();
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;

    private:
        Job* previous_;
    };

    /// This thread's job; outside any Scope, one that nobody watches.
    static Job& current();

    /// Safe from any thread and from a signal handler.
    void cancel() { cancelled_ = true; }
    [[nodiscard]] bool isCancelled() const { return cancelled_; }
    void throwIfCancelled() const;

    /// Starts a stage of `total` units: bytes for an export, elements for an analysis.
    /// Functions of one tensor only advance, by its element count, so that a caller can sum them.
    void begin(std::uint64_t total);
    /// Says that the work is now in this one of several equal steps, each with stages of its own.
    void setStep(std::size_t step, std::size_t steps);
    void extend(std::uint64_t units) { total_ += units; }
    void advance(std::uint64_t units) { done_ += units; }
    [[nodiscard]] std::uint64_t done() const { return done_; }
    [[nodiscard]] std::uint64_t total() const { return total_; }
    [[nodiscard]] double fraction() const;

private:
    std::atomic<bool> cancelled_{false};
    alignas(64) std::atomic<std::uint64_t> done_{0}; ///< Often written, so apart from what is often read.
    std::atomic<std::uint64_t> total_{0};
    std::atomic<std::size_t> step_{0};
    std::atomic<std::size_t> steps_{1};
};

/// Runs body(0) to body(count - 1) on the worker threads, started in order. It may nest.
/// Rethrows the first exception, or throws Cancelled.
void parallelFor(std::size_t count, const std::function<void(std::size_t)>& body);

/// Caps the workers of the whole process.
void limitThreads(std::size_t count);
std::size_t threadCount();

} // namespace ingot
