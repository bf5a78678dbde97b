#pragma once

#include "core/analysis/distribution.h"
#include "core/model/tensor.h"

namespace ingot {

/// How far one tensor's values are from another's. Sums are over the pairs that are both finite.
struct Difference {
    std::uint64_t count = 0;
    double signal = 0; ///< The sum of squares of the first tensor.
    double noise = 0;  ///< The sum of squared errors.
    double maxAbsError = 0;
    std::uint64_t clipped = 0;    ///< Values outside what the second tensor can hold.
    std::uint64_t flushed = 0;    ///< Values that became zero.
    std::uint64_t mismatched = 0; ///< Pairs that differ with no error to measure: a NaN, an Inf, or raw bytes.

    /// The signal to quantization noise ratio in decibels; +Inf where there is no error.
    [[nodiscard]] double sqnrDb() const;
    [[nodiscard]] bool identical() const { return maxAbsError == 0 && mismatched == 0; }
    void merge(const Difference& other);
};

/// One pass over two tensors of one shape. Tensors without values are compared as bytes.
Difference compare(const Tensor& before, const Tensor& after);

struct TensorPair {
    const Tensor* before = nullptr;
    const Tensor* after = nullptr;
};

struct Preview {
    Difference total;
    std::vector<Difference> each; ///< One for each pair.
    Distribution before;
    Distribution after;
    Distribution error; ///< Of after - before.
};

/// One pass over pairs of readable tensors, for their errors and pooled histograms. Begins a stage of the Job.
Preview preview(std::span<const TensorPair> pairs);

} // namespace ingot
