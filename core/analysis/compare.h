#pragma once

#include "core/model/stored_floats.h"

namespace ingot {

/// How far one tensor's values are from another's. Sums are over the pairs that are both finite.
struct Difference {
    std::uint64_t count = 0;
    double signal = 0; ///< The sum of squares of the first tensor.
    double noise = 0;  ///< The sum of squared errors.
    double maxAbsError = 0;
    double drift = 0;             ///< The sum of each value of the first tensor times its error.
    std::uint64_t clipped = 0;    ///< Values outside what the second tensor can hold.
    std::uint64_t flushed = 0;    ///< Values that became zero.
    std::uint64_t mismatched = 0; ///< Pairs that differ with no error to measure: a NaN, an Inf, or raw bytes.

    /// The signal to quantization noise ratio in decibels; +Inf where there is no error.
    [[nodiscard]] double sqnrDb() const;
    [[nodiscard]] bool identical() const { return maxAbsError == 0 && mismatched == 0; }
    void merge(const Difference& other);
};

Difference sumOf(std::span<const Difference> differences);

/// One tile of two readable tensors of one shape, decoded and compared. It advances the Job.
struct TilePair {
    TilePair(const Tensor& beforeTensor, const Tensor& afterTensor, std::uint64_t first, std::size_t count);

    StoredFloats before;
    StoredFloats after;
    Difference difference;
};

/// One pass over two tensors of one shape. Tensors without values are compared as bytes.
/// Of more than `mostValues`, it reads about that many, always the same ones, and scales the signal and the noise up.
Difference compare(const Tensor& before, const Tensor& after, std::uint64_t mostValues = UINT64_MAX);

} // namespace ingot
