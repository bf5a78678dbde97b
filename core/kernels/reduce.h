#pragma once

#include "core/kernels/float_span.h"

namespace ingot::kernels {

struct Moments {
    std::uint64_t count = 0;
    std::uint64_t zeros = 0;
    double min = 0;
    double max = 0;
    long double mean = 0;
    long double squares = 0; ///< The sum of squared distances from the mean.

    void merge(const Moments& other);
};

/// Of values that are not empty. If any is not finite, neither is the mean.
Moments moments(FloatSpan values);

struct Errors {
    double signal = 0;
    double noise = 0;
    double largest = 0;
    std::uint64_t flushed = 0;
    double drift = 0; ///< The sum of each value times its error.
};

/// Of `after` against `before`. If any value is not finite, neither is the noise.
Errors errors(FloatSpan before, FloatSpan after);

} // namespace ingot::kernels
