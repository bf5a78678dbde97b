#include "core/kernels/groups.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/groups.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

/// Calls body(tag, index, scale, zero) for every vector of values.
template <typename Body>
HWY_INLINE void forEachScaled(std::size_t count, const Groups groups, const Body& body) {
    if (groups.size == 1) {
        forEachVector(0, count, [&](auto d, std::size_t i) HWY_ATTR {
            body(d, i, hn::LoadU(d, groups.scales + i), groups.zeros ? hn::LoadU(d, groups.zeros + i) : hn::Zero(d));
        });
        return;
    }
    for (std::size_t first = 0, group = 0; first < count; first += groups.size, ++group) {
        const float scale = groups.scales[group];
        const float zero = groups.zeros ? groups.zeros[group] : 0;
        forEachVector(first, std::min(count, first + groups.size),
                      [&](auto d, std::size_t i) HWY_ATTR { body(d, i, hn::Set(d, scale), hn::Set(d, zero)); });
    }
}

/// To the nearest even integer, for magnitudes below 2^22. Unlike Round(), it breaks ties alike on every target.
template <typename D, typename V>
HWY_INLINE V roundSmall(D d, V value) {
    return hn::Sub(hn::Add(value, hn::Set(d, 0x1.8p23F)), hn::Set(d, 0x1.8p23F));
}

void dequantizeGroups(float* codes, std::size_t count, const Groups& groups) {
    forEachScaled(count, groups, [=](auto d, std::size_t i, auto scale, auto zero) HWY_ATTR {
        hn::StoreU(hn::Mul(hn::Sub(hn::LoadU(d, codes + i), zero), scale), d, codes + i);
    });
}

void quantizeGroups(float* values, std::size_t count, const Groups& groups, const Levels levels) {
    if (!levels.isInteger) {
        forEachScaled(count, groups, [=](auto d, std::size_t i, auto scale, auto /*zero*/) HWY_ATTR {
            hn::StoreU(hn::Div(hn::LoadU(d, values + i), scale), d, values + i);
        });
        return;
    }
    forEachScaled(count, groups, [=](auto d, std::size_t i, auto scale, auto zero) HWY_ATTR {
        const auto code = hn::Add(roundSmall(d, hn::Div(hn::LoadU(d, values + i), scale)), zero);
        hn::StoreU(hn::Clamp(code, hn::Set(d, levels.low), hn::Set(d, levels.high)), d, values + i);
    });
}

std::size_t countOutsideGroups(const float* values, std::size_t count, const Groups& groups, float low, float high) {
    std::size_t outside = 0;
    forEachScaled(count, groups, [&](auto d, std::size_t i, auto scale, auto zero) HWY_ATTR {
        const auto code = hn::Add(hn::Div(hn::LoadU(d, values + i), scale), zero);
        outside += hn::CountTrue(d, hn::Or(hn::Lt(code, hn::Set(d, low)), hn::Gt(code, hn::Set(d, high))));
    });
    return outside;
}

void extendGroupRanges(const float* values, std::size_t count, std::size_t size, float* low, float* high) {
    if (size == 1) {
        forEachVector(0, count, [=](auto d, std::size_t i) HWY_ATTR {
            hn::StoreU(hn::Min(hn::LoadU(d, values + i), hn::LoadU(d, low + i)), d, low + i);
            hn::StoreU(hn::Max(hn::LoadU(d, values + i), hn::LoadU(d, high + i)), d, high + i);
        });
        return;
    }
    const Floats d;
    for (std::size_t i = 0; i < count; ++low, ++high) {
        const std::size_t end = std::min(count, i + size);
        auto least = hn::Set(d, *low);
        auto most = hn::Set(d, *high);
        for (; i + hn::Lanes(d) <= end; i += hn::Lanes(d)) {
            least = hn::Min(hn::LoadU(d, values + i), least);
            most = hn::Max(hn::LoadU(d, values + i), most);
        }
        *low = hn::GetLane(hn::MinOfLanes(d, least));
        *high = hn::GetLane(hn::MaxOfLanes(d, most));
        for (; i < end; ++i) {
            *low = std::min(*low, values[i]);
            *high = std::max(*high, values[i]);
        }
    }
}

/// The level of a small float that is nearest to a magnitude within its range.
template <typename D, typename V>
HWY_INLINE V nearestFloatLevel(D d, V magnitude, const Levels& levels) {
    const auto exponentMask = hn::BitCast(d, hn::Set(hn::RebindToSigned<D>(), 0x7F800000));
    const auto binade = hn::Max(hn::And(magnitude, exponentMask), hn::Set(d, levels.leastNormal));
    const auto magic = hn::Mul(binade, hn::Set(d, static_cast<float>(1 << (23 - levels.mantissaBits))));
    return hn::Sub(hn::Add(magnitude, magic), magic);
}

void addErrors(const float* values, std::size_t rows, std::size_t cols, const Groups columns, const Levels levels,
               float* errors) {
    forEachScaled(cols, columns, [=](auto d, std::size_t c, auto scale, auto zero) HWY_ATTR {
        const auto inverse = hn::Div(hn::Set(d, 1), scale);
        const auto low = hn::Sub(hn::Set(d, levels.low), zero);
        const auto high = hn::Sub(hn::Set(d, levels.high), zero);
        auto sum = hn::Zero(d);
        for (std::size_t r = 0; r < rows; ++r) {
            const auto code = hn::Mul(hn::LoadU(d, values + r * cols + c), inverse);
            const auto error = levels.isInteger
                                   ? hn::Sub(code, hn::Round(hn::Clamp(code, low, high)))
                                   : hn::Sub(hn::Abs(code), nearestFloatLevel(d, hn::Min(hn::Abs(code), high), levels));
            sum = hn::Add(sum, hn::Mul(error, error));
        }
        hn::StoreU(hn::Add(hn::LoadU(d, errors + c), hn::Mul(hn::Mul(sum, scale), scale)), d, errors + c);
    });
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(dequantizeGroups);
HWY_EXPORT(quantizeGroups);
HWY_EXPORT(countOutsideGroups);
HWY_EXPORT(extendGroupRanges);
HWY_EXPORT(addErrors);

Levels::Levels(const DTypeInfo& element)
    : low(static_cast<float>(element.lowest())), high(static_cast<float>(element.highest())),
      isInteger(element.isInteger()), mantissaBits(element.layout.mantissaBits),
      leastNormal(std::ldexp(1.0F, 1 - element.layout.bias)) {}

void dequantize(std::span<float> codes, const Groups& groups) {
    HWY_DYNAMIC_DISPATCH(dequantizeGroups)(codes.data(), codes.size(), groups);
}

void quantize(std::span<float> values, const Groups& groups, const Levels& levels) {
    HWY_DYNAMIC_DISPATCH(quantizeGroups)(values.data(), values.size(), groups, levels);
}

std::size_t countOutside(std::span<const float> values, const Groups& groups, float low, float high) {
    return HWY_DYNAMIC_DISPATCH(countOutsideGroups)(values.data(), values.size(), groups, low, high);
}

void extendRanges(std::span<const float> values, std::size_t size, float* low, float* high) {
    HWY_DYNAMIC_DISPATCH(extendGroupRanges)(values.data(), values.size(), size, low, high);
}

void addColumnErrors(const float* values, std::size_t rows, std::size_t cols, const Groups& columns,
                     const Levels& levels, float* errors) {
    HWY_DYNAMIC_DISPATCH(addErrors)(values, rows, cols, columns, levels, errors);
}

} // namespace ingot::kernels
#endif
