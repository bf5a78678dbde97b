#include "core/kernels/groups.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/groups.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/floats-inl.h"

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
    const Floats whole;
    if (groups.size == hn::Lanes(whole) && count % groups.size == 0) {
        for (std::size_t i = 0, group = 0; i < count; i += groups.size, ++group) {
            body(whole, i, hn::Set(whole, groups.scales[group]),
                 hn::Set(whole, groups.zeros ? groups.zeros[group] : 0));
        }
        return;
    }
    for (std::size_t first = 0, group = 0; first < count; first += groups.size, ++group) {
        const float scale = groups.scales[group];
        const float zero = groups.zeros ? groups.zeros[group] : 0;
        forEachVector(first, std::min(count, first + groups.size),
                      [&](auto d, std::size_t i) HWY_ATTR { body(d, i, hn::Set(d, scale), hn::Set(d, zero)); });
    }
}

void divideEach(std::span<float> values, float divisor) {
    for (float& value : values) {
        value /= divisor;
    }
}

void dequantizeGroups(float* codes, std::size_t count, const Groups& groups) {
    forEachScaled(count, groups, [=](auto d, std::size_t i, auto scale, auto zero) HWY_ATTR {
        hn::StoreU(hn::Mul(hn::Sub(hn::LoadU(d, codes + i), zero), scale), d, codes + i);
    });
}

template <typename Load>
void quantizeToIntegers(const Load load, std::size_t count, const Groups& groups, const Levels& levels, float bias,
                        std::byte* out) {
    // Near the magic number, floats and their bits count alike, and integer instructions have more ports.
    const int low = std::bit_cast<int>(integerMagic + levels.low - bias);
    const int high = std::bit_cast<int>(integerMagic + levels.high - bias);
    const auto store = [=](auto d, std::size_t i, auto code) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> di;
        storeCodes<std::uint8_t>(d, hn::Clamp(hn::BitCast(di, code), hn::Set(di, low), hn::Set(di, high)), out, i);
    };
    // The bias is even, so adding it first changes no tie. A zero point may be odd.
    const float magic = integerMagic - bias;
    if (groups.zeros) {
        forEachScaled(count, groups, [=](auto d, std::size_t i, auto scale, auto zero) HWY_ATTR {
            store(d, i, hn::Add(hn::Add(hn::Div(load(d, i), scale), hn::Set(d, magic)), zero));
        });
    } else {
        forEachScaled(count, groups, [=](auto d, std::size_t i, auto scale, auto /*zero*/) HWY_ATTR {
            store(d, i, hn::Add(hn::Div(load(d, i), scale), hn::Set(d, magic)));
        });
    }
}

template <typename Load>
void quantizeToFloats(const Load load, std::size_t count, const Groups& groups, const Minifloat type, std::byte* out) {
    forEachScaled(count, groups, [=](auto d, std::size_t i, auto scale, auto /*zero*/) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> di;
        const auto bits = hn::BitCast(di, hn::Div(load(d, i), scale));
        const auto code = type.encodeMagnitude(d, hn::And(bits, hn::Set(di, floatMagnitude)), type.largest);
        storeCodes<std::uint8_t>(d, hn::Or(code, type.signOf(di, bits)), out, i);
    });
}

void quantizeGroups(const FloatSpan values, const Groups& groups, const Levels& levels, float bias, std::byte* out) {
    withLoader(values, [&](auto load) HWY_ATTR {
        if (levels.isInteger) {
            quantizeToIntegers(load, values.size, groups, levels, bias, out);
        } else {
            quantizeToFloats(load, values.size, groups, Minifloat(info(levels.type)), out);
        }
    });
}

std::size_t countOutsideGroups(const FloatSpan values, const Groups& groups, float low, float high) {
    std::size_t total = 0;
    withLoader(values, [&](auto load) HWY_ATTR {
        std::size_t outside = 0;
        forEachScaled(values.size, groups, [=, &outside](auto d, std::size_t i, auto scale, auto zero) HWY_ATTR {
            const auto code = hn::Add(hn::Div(load(d, i), scale), zero);
            outside += hn::CountTrue(d, hn::Or(hn::Lt(code, hn::Set(d, low)), hn::Gt(code, hn::Set(d, high))));
        });
        total = outside;
    });
    return total;
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(divideEach);
HWY_EXPORT(dequantizeGroups);
HWY_EXPORT(quantizeGroups);
HWY_EXPORT(countOutsideGroups);

Levels::Levels(DType type)
    : type(type), low(static_cast<float>(info(type).lowest())), high(static_cast<float>(info(type).highest())),
      isInteger(info(type).isInteger()), mantissaBits(info(type).layout.mantissaBits),
      leastNormal(std::ldexp(1.0F, 1 - info(type).layout.bias)) {}

void divide(std::span<float> values, float divisor) {
    HWY_DYNAMIC_DISPATCH(divideEach)(values, divisor);
}

void dequantize(std::span<float> codes, const Groups& groups) {
    HWY_DYNAMIC_DISPATCH(dequantizeGroups)(codes.data(), codes.size(), groups);
}

void quantize(FloatSpan values, const Groups& groups, const Levels& levels, float bias, std::byte* out) {
    HWY_DYNAMIC_DISPATCH(quantizeGroups)(values, groups, levels, bias, out);
}

std::size_t countOutside(FloatSpan values, const Groups& groups, float low, float high) {
    return HWY_DYNAMIC_DISPATCH(countOutsideGroups)(values, groups, low, high);
}

} // namespace ingot::kernels
#endif
