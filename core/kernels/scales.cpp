#include "core/kernels/scales.h"

#include "core/kernels/transpose.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/scales.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

template <typename D, typename V>
HWY_INLINE V scaleFor(D d, const ScaleFormula& formula, V low, V high) {
    const hn::RebindToSigned<D> di;
    const float steps = formula.codes.high - formula.codes.low;
    const auto magnitude = hn::Max(high, hn::Neg(low));
    switch (formula.mapping) {
    case Mapping::Symmetric:
        return hn::Mul(hn::Div(magnitude, hn::Set(d, steps / 2)), hn::Set(d, formula.divisor));
    case Mapping::Signed:
        return hn::Div(hn::IfThenElse(hn::Gt(high, hn::Neg(low)), high, low), hn::Set(d, formula.codes.low));
    case Mapping::Asymmetric:
        return hn::Sub(hn::Div(high, hn::Set(d, steps)), hn::Div(low, hn::Set(d, steps)));
    case Mapping::PowerOfTwo:
        break;
    }
    // Whatever would round to the top level stays under its exponent.
    const int exponent = (std::bit_cast<int>(formula.codes.high) >> 23) - 127;
    const int top = std::bit_cast<int>(formula.codes.high) + (1 << (22 - formula.codes.mantissaBits));
    const auto raised =
        hn::Add(hn::Min(hn::BitCast(di, hn::Abs(magnitude)), hn::Set(di, 0x7F000000)), hn::Set(di, -top & 0x7FFFFF));
    return hn::Mul(hn::BitCast(d, hn::And(raised, hn::Set(di, floatInfinity))),
                   hn::Set(d, 1 / static_cast<float>(1 << exponent)));
}

/// A subnormal scale rounds up: rounding it down could clip a third of the range.
template <typename D, typename V>
HWY_INLINE V roundScale(D d, V scale, const Levels& type) {
    const hn::RebindToSigned<D> di;
    const float least =
        std::max(type.leastNormal / static_cast<float>(1 << type.mantissaBits), std::numeric_limits<float>::min());
    const auto magnitude = hn::Min(hn::Abs(scale), hn::Set(d, type.high));
    const auto magic = hn::Set(d, least * 0x1p23F);
    const auto small = hn::Sub(hn::Add(hn::Add(magnitude, hn::Set(d, least * 0.4999F)), magic), magic);
    auto normal = hn::BitCast(di, magnitude);
    if (const int shift = 23 - type.mantissaBits; shift > 0) {
        normal = hn::ShiftLeftSame(roundOff(di, normal, shift), shift);
    }
    const auto rounded = hn::IfThenElse(hn::Lt(magnitude, hn::Set(d, type.leastNormal)),
                                        hn::Max(small, hn::Set(d, least)), hn::BitCast(d, normal));
    return hn::IfThenElse(hn::Lt(scale, hn::Zero(d)), hn::Neg(rounded), rounded);
}

void chooseEachScale(const ScaleFormula formula, const Ends ends, const ClipRatio ratio, float* stored,
                     float* effective, float* zeros) {
    forEachVector(0, ends.count, [=](auto d, std::size_t i) HWY_ATTR {
        const auto low = hn::Mul(hn::LoadU(d, ends.low + i), hn::Set(d, ratio.low));
        const auto high = hn::Mul(hn::LoadU(d, ends.high + i), hn::Set(d, ratio.high));
        auto scale = roundScale(d, scaleFor(d, formula, low, high), formula.scales);
        hn::StoreU(scale, d, stored + i);
        if (formula.divisor != 1) {
            scale = hn::Div(scale, hn::Set(d, formula.divisor));
        }
        hn::StoreU(scale, d, effective + i);
        if (formula.mapping == Mapping::Asymmetric) {
            const auto lowest = hn::Set(d, formula.codes.low);
            const auto zero = hn::Clamp(hn::Sub(lowest, hn::Div(low, scale)), lowest, hn::Set(d, formula.codes.high));
            hn::StoreU(hn::Sub(hn::Add(zero, hn::Set(d, integerMagic)), hn::Set(d, integerMagic)), d, zeros + i);
        }
    });
}

/// missOf(tag, code, low, high) is how far a value over its scale lies from the nearest level.
template <typename Miss>
HWY_INLINE void measureStrips(std::span<const float> strips, std::size_t length, std::span<const Groups> candidates,
                              const Levels levels, float* errors, const float* weights, const Miss& missOf) {
    const std::size_t runs = strips.size() / length;
    for (std::size_t first = 0; first < runs; first += stripRuns) {
        const std::size_t width = std::min(stripRuns, runs - first);
        for (std::size_t trial = 0; trial < candidates.size(); ++trial) {
            const Groups groups = candidates[trial].from(first);
            forEachVector(0, width, [&](auto d, std::size_t run) HWY_ATTR {
                const auto scale = hn::LoadU(d, groups.scales + run);
                const auto zero = groups.zeros ? hn::LoadU(d, groups.zeros + run) : hn::Zero(d);
                const auto inverse = hn::Div(hn::Set(d, 1), scale);
                const auto low = hn::Sub(hn::Set(d, levels.low), zero);
                const auto high = hn::Sub(hn::Set(d, levels.high), zero);
                const float* values = &strips[first * length + run];
                const auto squareAt = [&](std::size_t i) HWY_ATTR {
                    const auto miss = missOf(d, hn::Mul(hn::LoadU(d, values + i * width), inverse), low, high);
                    return hn::Mul(miss, miss);
                };
                auto sum = hn::Zero(d);
                if (weights) {
                    for (std::size_t i = 0; i < length; ++i) {
                        sum = hn::Add(sum,
                                      hn::Mul(squareAt(i), hn::LoadU(d, &weights[first * length + run + i * width])));
                    }
                } else {
#pragma GCC unroll 4
                    for (std::size_t i = 0; i < length; ++i) {
                        sum = hn::Add(sum, squareAt(i));
                    }
                }
                hn::StoreU(hn::Mul(hn::Mul(sum, scale), scale), d, errors + trial * runs + first + run);
            });
        }
    }
}

void measureEachRun(std::span<const float> strips, std::size_t length, std::span<const Groups> candidates,
                    const Levels& levels, float* errors, const float* weights) {
    if (levels.isInteger) {
        measureStrips(strips, length, candidates, levels, errors, weights,
                      [](auto /*d*/, auto code, auto low, auto high)
                          HWY_ATTR { return hn::Sub(code, hn::Round(hn::Clamp(code, low, high))); });
        return;
    }
    // Veltkamp's splitting leaves just the type's digits of a value. The floor keeps the subnormal levels evenly
    // spaced.
    const auto dropped = static_cast<float>(1 << (23 - levels.mantissaBits));
    const float floor = 1.5F * levels.leastNormal * dropped;
    measureStrips(
        strips, length, candidates, levels, errors, weights, [=](auto d, auto code, auto /*low*/, auto high) HWY_ATTR {
            const auto magnitude = hn::Abs(code);
            // Magnitudes order as their bits do, and integer instructions have more ports.
            const auto bitsOf = [](auto value)
                                    HWY_ATTR { return hn::BitCast(hn::RebindToSigned<decltype(d)>(), value); };
            const auto within = hn::BitCast(d, hn::Min(bitsOf(magnitude), bitsOf(high)));
            const auto large =
                hn::BitCast(d, hn::Max(bitsOf(hn::Mul(within, hn::Set(d, dropped + 1))), bitsOf(hn::Set(d, floor))));
            return hn::Sub(magnitude, hn::Add(large, hn::Sub(within, large)));
        });
}

void keepEachBest(std::span<const ClipRatio> ratios, const float* errors, std::span<float> least, float* low,
                  float* high) {
    forEachVector(0, least.size(), [=](auto d, std::size_t i) HWY_ATTR {
        auto best = hn::LoadU(d, &least[i]);
        auto lowFactor = hn::Set(d, 1);
        auto highFactor = hn::Set(d, 1);
        for (std::size_t trial = 0; trial < ratios.size(); ++trial) {
            const auto error = hn::LoadU(d, errors + trial * least.size() + i);
            const auto isBetter = hn::Lt(error, best);
            best = hn::IfThenElse(isBetter, error, best);
            lowFactor = hn::IfThenElse(isBetter, hn::Set(d, ratios[trial].low), lowFactor);
            highFactor = hn::IfThenElse(isBetter, hn::Set(d, ratios[trial].high), highFactor);
        }
        hn::StoreU(best, d, &least[i]);
        hn::StoreU(hn::Mul(hn::LoadU(d, low + i), lowFactor), d, low + i);
        hn::StoreU(hn::Mul(hn::LoadU(d, high + i), highFactor), d, high + i);
    });
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(chooseEachScale);
HWY_EXPORT(measureEachRun);
HWY_EXPORT(keepEachBest);

void chooseScales(const ScaleFormula& formula, Ends ends, ClipRatio ratio, float* stored, float* effective,
                  float* zeros) {
    HWY_DYNAMIC_DISPATCH(chooseEachScale)(formula, ends, ratio, stored, effective, zeros);
}

void measureRuns(std::span<const float> strips, std::size_t length, std::span<const Groups> candidates,
                 const Levels& levels, float* errors, const float* weights) {
    HWY_DYNAMIC_DISPATCH(measureEachRun)(strips, length, candidates, levels, errors, weights);
}

void keepBest(std::span<const ClipRatio> ratios, const float* errors, std::span<float> least, float* low, float* high) {
    HWY_DYNAMIC_DISPATCH(keepEachBest)(ratios, errors, least, low, high);
}

} // namespace ingot::kernels
#endif
