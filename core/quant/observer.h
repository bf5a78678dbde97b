#pragma once

#include "core/kernels/float_span.h"
#include "core/model/tensor.h"

#include <limits>
#include <mutex>

namespace ingot {

/// All that must be known of a tensor's values to tell whether a conversion would ruin it.
struct Extent {
    long double low = 0; ///< The finite values and zero lie between these two.
    long double high = 0;
    bool hasNan = false;
    bool hasInfinity = false;

    [[nodiscard]] long double magnitude() const { return std::max(-low, high); }
    void merge(const Extent& other);
};

/// Reads the whole tensor.
Extent measureExtent(const Tensor& tensor);

/// Takes the extent of the values that a conversion reads anyway, so that an export needs no pass of its own
/// to check them. Safe from any thread.
class RangeObserver {
public:
    void observe(kernels::FloatSpan values);
    void observe(std::span<const double> values);
    void observe(const Extent& extent);
    [[nodiscard]] Extent extent() const;

private:
    mutable std::mutex mutex_;
    Extent extent_;
};

using RangeObserverPtr = std::shared_ptr<RangeObserver>;

} // namespace ingot
