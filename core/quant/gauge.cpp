#include "core/quant/gauge.h"

#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/kernels/reduce.h"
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

template <typename T>
void observeTile(const Tensor& tensor, const Tiling& tiling, std::size_t tile, Gauge& gauge) {
    const Scratch<T> values(tiling[tile].count());
    readValues(tensor, tiling.width(), tiling[tile], values.span());
    gauge.observe(values.span());
}

} // namespace

void Extent::merge(const Extent& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    hasNan |= other.hasNan;
    hasInfinity |= other.hasInfinity;
}

Extent measureExtent(const Tensor& tensor) {
    Gauge gauge;
    const Tiling tiling(tensor);
    parallelFor(tiling.size(), [&](std::size_t tile) {
        if (info(tensor.valueType()).isInteger()) {
            gauge.observe(Integers(tensor, tiling[tile].col, tiling[tile].cols).extent());
        } else if (tensor.dtype != DType::F64) {
            observeTile<float>(tensor, tiling, tile, gauge);
        } else {
            observeTile<double>(tensor, tiling, tile, gauge);
        }
        Job::current().advance(tiling[tile].count());
    });
    return gauge.extent();
}

void Gauge::observe(std::span<const float> values) {
    const float largest = kernels::largestMagnitude(values);
    observe(std::isfinite(largest) ? Extent{-largest, largest} : extentOfEach(values));
}

void Gauge::observe(std::span<const double> values) {
    observe(extentOfEach(values));
}

void Gauge::observe(const Extent& extent) {
    const std::scoped_lock lock(mutex_);
    extent_.merge(extent);
}

Extent Gauge::extent() const {
    const std::scoped_lock lock(mutex_);
    return extent_;
}

} // namespace ingot
