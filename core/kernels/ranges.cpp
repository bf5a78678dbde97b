#include "core/kernels/ranges.h"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/ranges.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/floats-inl.h"

// Of a float's bits, the greatest as a signed integer is the highest value, and as an unsigned one the lowest, if any
// is negative. That holds for every width, so 16-bit floats need no widening, and NaN and Inf come out on top.
HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

constexpr std::size_t groupsAtOnce = 256;

/// The greatest of `Count` groups of integers, each with an equal share of the lanes. Halving the shares of many groups
/// at once takes far fewer shuffles than reducing each group alone.
template <std::size_t Count, typename D>
HWY_INLINE hn::Vec<D> maxOfGroups(D d, const hn::TFromD<D>* numbers, std::size_t size) {
    if constexpr (Count == 1) {
        // The last vector may overlap the one before.
        constexpr std::size_t lanes = hn::MaxLanes(D());
        auto found = hn::LoadU(d, numbers + size - lanes);
        std::size_t i = 0;
        for (; i + 3 * lanes < size; i += 3 * lanes) {
            const auto two = hn::Max(hn::LoadU(d, numbers + i), hn::LoadU(d, numbers + i + lanes));
            found = hn::Max(found, hn::Max(two, hn::LoadU(d, numbers + i + 2 * lanes)));
        }
        for (; i + lanes < size; i += lanes) {
            found = hn::Max(found, hn::LoadU(d, numbers + i));
        }
        return found;
    } else {
        const auto a = maxOfGroups<Count / 2>(d, numbers, size);
        const auto b = maxOfGroups<Count / 2>(d, numbers + Count / 2 * size, size);
        return hn::Max(evenLanes(d, a, b), oddLanes(d, a, b));
    }
}

template <typename D>
void maxOfEachGroup(D d, const hn::TFromD<D>* numbers, std::size_t groups, std::size_t size, hn::TFromD<D>* out) {
    constexpr std::size_t lanes = hn::MaxLanes(D());
    if constexpr (lanes > 1) {
        if (size < lanes) {
            maxOfEachGroup(hn::CappedTag<hn::TFromD<D>, (lanes > 8 ? lanes / 2 : 1)>(), numbers, groups, size, out);
            return;
        }
    }
    std::size_t group = 0;
    for (; group + lanes <= groups; group += lanes) {
        // Told that a group is one vector, the compiler drops the loops.
        const auto* batch = numbers + group * size;
        hn::StoreU(size == lanes ? maxOfGroups<lanes>(d, batch, lanes) : maxOfGroups<lanes>(d, batch, size), d,
                   out + group);
    }
    for (; group < groups; ++group) {
        auto found = maxOfGroups<1>(d, numbers + group * size, size);
        if constexpr (lanes > 1) {
            for (std::size_t left = lanes; left > 1; left /= 2) {
                found = hn::Max(evenLanes(d, found, found), oddLanes(d, found, found));
            }
        }
        out[group] = hn::GetLane(found);
    }
}

/// Takes in one value for each range.
void extendEach(const FloatSpan values, float* low, float* high) {
    withLoader(values, [=](auto load) HWY_ATTR {
        forEachVector(0, values.size, [=](auto d, std::size_t i) HWY_ATTR {
            const hn::RebindToUnsigned<decltype(d)> du;
            const hn::RebindToSigned<decltype(d)> di;
            const auto value = load(d, i);
            const auto negative = hn::BitCast(du, hn::Or(hn::LoadU(d, low + i), hn::SignBit(d)));
            hn::StoreU(hn::BitCast(d, hn::Max(negative, hn::BitCast(du, value))), d, low + i);
            hn::StoreU(hn::BitCast(d, hn::Max(hn::BitCast(di, hn::LoadU(d, high + i)), hn::BitCast(di, value))), d,
                       high + i);
        });
    });
}

/// Takes in each group's greatest bits, seen as integers of this type.
template <typename Bits>
void extendByBits(const FloatSpan values, std::size_t size, float* low, float* high) {
    std::array<Bits, groupsAtOnce> found;
    maxOfEachGroup(hn::ScalableTag<Bits>(), reinterpret_cast<const Bits*>(values.data), values.size / size, size,
                   found.data());
    extendEach({values.type, reinterpret_cast<const std::byte*>(found.data()), values.size / size}, low, high);
}

void extendGroupRanges(const FloatSpan values, std::size_t size, float* low, float* high) {
    if (size == 1) {
        extendEach(values, low, high);
        return;
    }
    for (std::size_t first = 0; first < values.size / size; first += groupsAtOnce) {
        const FloatSpan some = values.subspan(first * size, std::min(groupsAtOnce * size, values.size - first * size));
        const bool isWide = values.type == DType::F32;
        (isWide ? extendByBits<std::uint32_t> : extendByBits<std::uint16_t>)(some, size, low + first, high + first);
        (isWide ? extendByBits<std::int32_t> : extendByBits<std::int16_t>)(some, size, low + first, high + first);
    }
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(extendGroupRanges);

float largestMagnitude(FloatSpan values) {
    float low = 0;
    float high = 0;
    extendRanges(values, std::max<std::size_t>(values.size, 1), &low, &high);
    return std::isnan(low) || -low > high ? -low : high;
}

void extendRanges(FloatSpan values, std::size_t size, float* low, float* high) {
    HWY_DYNAMIC_DISPATCH(extendGroupRanges)(values, size, low, high);
}

} // namespace ingot::kernels
#endif
