#include "core/quant/observer.h"

#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/kernels/elements.h"
#include "core/kernels/ranges.h"
#include "core/model/stored_floats.h"
#include "core/model/tiling.h"
#include "core/model/transposed.h"
#include "core/model/values.h"
#include "core/quant/integers.h"

#include <cmath>

namespace ingot {
namespace {

template <typename T>
Extent extentOfEach(std::span<const T> values) {
    Extent extent;
    T largest = 0;
    for (const T value : values) {
        extent.hasNan |= std::isnan(value);
        extent.hasInfinity |= std::isinf(value);
        largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    }
    extent.low = -largest;
    extent.high = largest;
    return extent;
}

void observeTile(const Tensor& tensor, std::uint64_t first, std::size_t count, RangeObserver& observer) {
    if (info(tensor.valueType()).isInteger()) {
        observer.observe(Integers(tensor, first, count).extent());
    } else if (tensor.dtype == DType::F64) {
        const Scratch<double> values(count);
        readValues(tensor, first, values.span());
        observer.observe(values.span());
    } else {
        observer.observe(StoredFloats(tensor, first, count).span());
    }
}

} // namespace

void Extent::merge(const Extent& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    hasNan |= other.hasNan;
    hasInfinity |= other.hasInfinity;
}

Extent measureExtent(const Tensor& tensor) {
    if (isTransposed(tensor)) {
        return measureExtent(inStoredOrder(tensor));
    }
    RangeObserver observer;
    const Tiling tiling(tensor);
    parallelFor(tiling.runCount(), [&](std::size_t run) {
        tiling.forEachTile(run, [&](std::uint64_t first, std::size_t count) {
            observeTile(tensor, first, count, observer);
            Job::current().advance(count);
        });
    });
    return observer.extent();
}

void RangeObserver::observe(kernels::FloatSpan values) {
    if (const float largest = kernels::largestMagnitude(values); std::isfinite(largest)) {
        observe(Extent{-largest, largest});
        return;
    }
    const Scratch<float> floats(values.size);
    kernels::widen(values.type, values.data, floats.span());
    observe(extentOfEach<float>(floats.span()));
}

void RangeObserver::observe(std::span<const double> values) {
    observe(extentOfEach(values));
}

void RangeObserver::observe(const Extent& extent) {
    const std::scoped_lock lock(mutex_);
    extent_.merge(extent);
}

Extent RangeObserver::extent() const {
    const std::scoped_lock lock(mutex_);
    return extent_;
}

} // namespace ingot
