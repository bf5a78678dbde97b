#include "core/kernels/reduce.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/reduce.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

using Doubles = hn::ScalableTag<double>;
constexpr std::size_t lanes = hn::MaxLanes(Floats());

/// Sums are of doubles, so a vector of floats is taken in two halves. One of a single lane has padding for the second.
HWY_INLINE auto lowerDoubles(hn::Vec<Floats> floats) {
#if HWY_TARGET == HWY_SCALAR
    return hn::PromoteTo(Doubles(), floats);
#else
    return hn::PromoteTo(Doubles(), hn::LowerHalf(floats));
#endif
}

HWY_INLINE auto upperDoubles([[maybe_unused]] hn::Vec<Floats> floats, [[maybe_unused]] hn::Vec<Doubles> padding) {
#if HWY_TARGET == HWY_SCALAR
    return padding;
#else
    return hn::PromoteTo(Doubles(), hn::UpperHalf(hn::Half<Floats>(), floats));
#endif
}

/// The values that whole vectors leave over, padded to one more.
template <typename Load>
HWY_INLINE hn::Vec<Floats> loadLast(const Load& load, std::size_t count, float padding) {
    std::array<float, lanes> last;
    for (std::size_t lane = 0, i = count / lanes * lanes; lane < lanes; ++lane, ++i) {
        last[lane] = i < count ? hn::GetLane(load(hn::CappedTag<float, 1>(), i)) : padding;
    }
    return hn::LoadU(Floats(), last.data());
}

/// Sums are taken around the first value. That is one of the values, so what cancels in the variance is at
/// most their count, which a double has the digits for.
template <typename Load>
HWY_FLATTEN Moments sumMoments(const Load load, std::size_t count) {
    const Floats df;
    const Doubles d;
    const float first = hn::GetLane(load(hn::CappedTag<float, 1>(), 0));
    const auto origin = hn::Set(d, first);
    auto min = hn::Set(df, first);
    auto max = min;
    auto sum = hn::Zero(d);
    auto squares = hn::Zero(d);
    std::uint64_t zeros = 0;
    const auto take = [&](auto values) HWY_ATTR {
        const auto a = hn::Sub(lowerDoubles(values), origin);
        const auto b = hn::Sub(upperDoubles(values, origin), origin);
        min = hn::Min(min, values);
        max = hn::Max(max, values);
        sum = hn::Add(sum, hn::Add(a, b));
        squares = hn::Add(squares, hn::MulAdd(a, a, hn::Mul(b, b)));
        zeros += hn::CountTrue(df, hn::Eq(values, hn::Zero(df)));
    };
    for (std::size_t i = 0; i + lanes <= count; i += lanes) {
        take(load(df, i));
    }
    take(loadLast(load, count, first));

    const long double total = hn::GetLane(hn::SumOfLanes(d, sum));
    const long double shift = total / static_cast<long double>(count);
    return {.count = count,
            .zeros = zeros - (first == 0 ? lanes - count % lanes : 0),
            .min = hn::GetLane(hn::MinOfLanes(df, min)),
            .max = hn::GetLane(hn::MaxOfLanes(df, max)),
            .mean = first + shift,
            .squares = std::max(0.0L, hn::GetLane(hn::SumOfLanes(d, squares)) - total * shift)};
}

template <typename LoadBefore, typename LoadAfter>
HWY_FLATTEN Errors sumErrors(const LoadBefore before, const LoadAfter after, std::size_t count) {
    const Floats df;
    const Doubles d;
    auto signal = hn::Zero(d);
    auto noise = hn::Zero(d);
    auto drift = hn::Zero(d);
    auto largestSquare = hn::Zero(d);
    std::uint64_t flushed = 0;
    const auto take = [&](auto was, auto is) HWY_ATTR {
        const auto a = lowerDoubles(was);
        const auto b = upperDoubles(was, hn::Zero(d));
        const auto errorA = hn::Sub(lowerDoubles(is), a);
        const auto errorB = hn::Sub(upperDoubles(is, hn::Zero(d)), b);
        const auto squareA = hn::Mul(errorA, errorA);
        const auto squareB = hn::Mul(errorB, errorB);
        signal = hn::Add(signal, hn::MulAdd(a, a, hn::Mul(b, b)));
        noise = hn::Add(noise, hn::Add(squareA, squareB));
        drift = hn::Add(drift, hn::MulAdd(a, errorA, hn::Mul(b, errorB)));
        largestSquare = hn::Max(largestSquare, hn::Max(squareA, squareB));
        flushed += hn::CountTrue(df, hn::AndNot(hn::Eq(was, hn::Zero(df)), hn::Eq(is, hn::Zero(df))));
    };
    for (std::size_t i = 0; i + lanes <= count; i += lanes) {
        take(before(df, i), after(df, i));
    }
    take(loadLast(before, count, 0), loadLast(after, count, 0));
    // In binary floating point, the root of a square is exactly the magnitude.
    return {hn::GetLane(hn::SumOfLanes(d, signal)), hn::GetLane(hn::SumOfLanes(d, noise)),
            std::sqrt(hn::GetLane(hn::MaxOfLanes(d, largestSquare))), flushed, hn::GetLane(hn::SumOfLanes(d, drift))};
}

Moments momentsOf(const FloatSpan values) {
    Moments found;
    withLoader(values, [&](auto load) HWY_ATTR { found = sumMoments(load, values.size); });
    return found;
}

Errors errorsOf(const FloatSpan before, const FloatSpan after) {
    Errors found;
    withLoader(before, [&](auto was) HWY_ATTR {
        withLoader(after, [&](auto is) HWY_ATTR { found = sumErrors(was, is, before.size); });
    });
    return found;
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

Moments moments(FloatSpan values) {
    return HWY_DYNAMIC_DISPATCH(momentsOf)(values);
}

Errors errors(FloatSpan before, FloatSpan after) {
    return HWY_DYNAMIC_DISPATCH(errorsOf)(before, after);
}

} // namespace ingot::kernels
#endif
