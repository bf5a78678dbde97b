#include "core/kernels/reduce.h"

#include <algorithm>
#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/reduce.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

using Doubles = hn::ScalableTag<double>;

/// Loads from `i` on, with `padding` in the lanes past the end.
HWY_INLINE auto loadDoubles(std::span<const float> values, std::size_t i, float padding) {
    const hn::Rebind<float, Doubles> d;
    if (HWY_LIKELY(i + hn::Lanes(d) <= values.size())) {
        return hn::PromoteTo(Doubles(), hn::LoadU(d, values.data() + i));
    }
    std::array<float, hn::MaxLanes(Doubles())> lanes;
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
        lanes[lane] = i + lane < values.size() ? values[i + lane] : padding;
    }
    return hn::PromoteTo(Doubles(), hn::LoadU(d, lanes.data()));
}

/// Sums are taken around the first value. That is one of the values, so what cancels in the variance is at
/// most their count, which a double has the digits for.
Moments momentsOf(std::span<const float> values) {
    const Doubles d;
    const auto origin = hn::Set(d, values[0]);
    auto min = origin;
    auto max = origin;
    auto sum = hn::Zero(d);
    auto squares = hn::Zero(d);
    for (std::size_t i = 0; i < values.size(); i += hn::Lanes(d)) {
        const auto value = loadDoubles(values, i, values[0]);
        const auto offset = hn::Sub(value, origin);
        min = hn::Min(min, value);
        max = hn::Max(max, value);
        sum = hn::Add(sum, offset);
        squares = hn::Add(squares, hn::Mul(offset, offset));
    }
    std::uint32_t zeros = 0;
    for (const float value : values) {
        zeros += value == 0 ? 1 : 0;
    }
    const long double total = hn::GetLane(hn::SumOfLanes(d, sum));
    const long double shift = total / static_cast<long double>(values.size());
    return {.count = values.size(),
            .zeros = zeros,
            .min = hn::GetLane(hn::MinOfLanes(d, min)),
            .max = hn::GetLane(hn::MaxOfLanes(d, max)),
            .mean = values[0] + shift,
            .squares = std::max(0.0L, hn::GetLane(hn::SumOfLanes(d, squares)) - total * shift)};
}

Errors errorsOf(std::span<const float> before, std::span<const float> after) {
    const Doubles d;
    auto signal = hn::Zero(d);
    auto noise = hn::Zero(d);
    auto largest = hn::Zero(d);
    for (std::size_t i = 0; i < before.size(); i += hn::Lanes(d)) {
        const auto value = loadDoubles(before, i, 0);
        const auto error = hn::Abs(hn::Sub(loadDoubles(after, i, 0), value));
        signal = hn::Add(signal, hn::Mul(value, value));
        noise = hn::Add(noise, hn::Mul(error, error));
        largest = hn::Max(largest, error);
    }
    std::uint32_t flushed = 0;
    for (std::size_t i = 0; i < before.size(); ++i) {
        flushed += static_cast<std::uint32_t>(after[i] == 0) & static_cast<std::uint32_t>(before[i] != 0);
    }
    return {hn::GetLane(hn::SumOfLanes(d, signal)), hn::GetLane(hn::SumOfLanes(d, noise)),
            hn::GetLane(hn::MaxOfLanes(d, largest)), flushed};
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(momentsOf);
HWY_EXPORT(errorsOf);

void Moments::merge(const Moments& other) {
    if (count == 0 || other.count == 0) {
        *this = count == 0 ? other : *this;
        return;
    }
    const long double distance = other.mean - mean;
    const long double share = static_cast<long double>(other.count) / static_cast<long double>(count + other.count);
    squares += other.squares + distance * distance * static_cast<long double>(count) * share;
    mean += distance * share;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    count += other.count;
    zeros += other.zeros;
}

Moments moments(std::span<const float> values) {
    return HWY_DYNAMIC_DISPATCH(momentsOf)(values);
}

Errors errors(std::span<const float> before, std::span<const float> after) {
    return HWY_DYNAMIC_DISPATCH(errorsOf)(before, after);
}

} // namespace ingot::kernels
#endif
