#pragma once

#include "core/analysis/preview.h"
#include "core/convert/converter.h"

namespace ingot {

/// What a conversion does to one tensor.
struct Reading {
    Difference error;          ///< Empty if it is not changed. An estimate has only its count and its sums.
    std::uint64_t bytes = 0;   ///< Of what it becomes.
    std::uint32_t entries = 0; ///< See entriesOf().
    bool isEstimate = false;
};

/// Measures conversions of one checkpoint, and each tensor under each scheme only once, whoever asks and whenever.
/// Safe from any thread but parallelFor()'s.
class ErrorMeter {
public:
    /// Takes a tensor's index and its error, on any thread.
    using Report = std::function<void(std::size_t, const Difference&)>;

    ErrorMeter();

    /// One for each of `indexes`. Begins a stage of the Job.
    std::vector<Reading> measure(const Conversion& conversion, std::span<const std::size_t> indexes,
                                 const Report& report = {});
    /// The same, but a large tensor is judged from a fixed part of it: enough to rank schemes by, in far less time.
    std::vector<Reading> gauge(const Conversion& conversion, std::span<const std::size_t> indexes);
    /// The same at once: what is not known yet is judged from about this many samples.
    std::vector<Reading> estimate(const Conversion& conversion, std::span<const std::size_t> indexes,
                                  std::size_t samples);
    /// measure() and estimate(), for every tensor.
    std::vector<Reading> measureAll(const Conversion& conversion, const Report& report = {});
    std::vector<Reading> estimateAll(const Conversion& conversion, std::size_t samples);
    /// The errors and histograms of a few changed tensors, in one pass. Begins a stage of the Job.
    Preview preview(const Conversion& conversion, std::span<const std::size_t> indexes);

    /// How many times a tensor has been measured or gauged.
    [[nodiscard]] std::uint64_t measurements() const;

private:
    struct State;

    std::vector<Reading> measureUpTo(std::uint64_t mostValues, const Conversion& conversion,
                                     std::span<const std::size_t> indexes, const Report& report);

    std::shared_ptr<State> state_;
};

/// For the estimates that come before the measurement of so many values: the samples of each, in turn.
std::vector<std::size_t> roundsOfSamples(std::uint64_t values);

} // namespace ingot
