#include "core/kernels/activations.h"

#include <algorithm>
#include <array>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/activations.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/vectors-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

/// The sum of term(tag, index).
template <typename Term>
HWY_INLINE float sumOver(std::size_t count, const Term& term) {
    const Floats d;
    const std::size_t whole = count - count % hn::Lanes(d);
    auto lanes = hn::Zero(d);
    for (std::size_t i = 0; i < whole; i += hn::Lanes(d)) {
        lanes = hn::Add(lanes, term(d, i));
    }
    float sum = hn::GetLane(hn::SumOfLanes(d, lanes));
    for (std::size_t i = whole; i < count; ++i) {
        sum += hn::GetLane(term(hn::CappedTag<float, 1>(), i));
    }
    return sum;
}

/// It stops short of the subnormal numbers, which would slow down the products that follow.
template <typename D, typename V>
HWY_INLINE V boundedExp(D d, V x) {
    return hn::Exp(d, hn::Clamp(x, hn::Set(d, -50), hn::Set(d, 50)));
}

template <typename D, typename V>
HWY_INLINE V sigmoid(D d, V x) {
    return hn::Div(hn::Set(d, 1), hn::Add(hn::Set(d, 1), boundedExp(d, hn::Neg(x))));
}

/// Every activation is x * sigmoid(linear * x + cubic * x^3).
struct Curve {
    explicit Curve(Activation activation)
        : linear(std::array{1.0F, 1.5957691F, 1.702F}[static_cast<std::size_t>(activation)]),
          cubic(activation == Activation::Gelu ? 0.07135481F : 0) {}

    template <typename D, typename V>
    HWY_INLINE V share(D d, V x) const {
        return sigmoid(d, hn::Mul(x, hn::MulAdd(hn::Mul(x, x), hn::Set(d, cubic), hn::Set(d, linear))));
    }

    float linear;
    float cubic;
};

float dotInLanes(std::span<const float> a, const float* b) {
    return sumOver(a.size(),
                   [&](auto d, std::size_t i) HWY_ATTR { return hn::Mul(hn::LoadU(d, &a[i]), hn::LoadU(d, b + i)); });
}

void scaleInLanes(float factor, std::span<float> x) {
    forEachVector(0, x.size(), [&](auto d, std::size_t i) HWY_ATTR {
        hn::StoreU(hn::Mul(hn::Set(d, factor), hn::LoadU(d, &x[i])), d, &x[i]);
    });
}

void addScaledInLanes(float factor, const float* x, std::span<float> y) {
    forEachVector(0, y.size(), [&](auto d, std::size_t i) HWY_ATTR {
        hn::StoreU(hn::MulAdd(hn::Set(d, factor), hn::LoadU(d, x + i), hn::LoadU(d, &y[i])), d, &y[i]);
    });
}

void addSquaresInLanes(const float* x, std::span<float> sums) {
    forEachVector(0, sums.size(), [&](auto d, std::size_t i) HWY_ATTR {
        const auto value = hn::LoadU(d, x + i);
        hn::StoreU(hn::MulAdd(value, value, hn::LoadU(d, &sums[i])), d, &sums[i]);
    });
}

void scaleEachInLanes(float factor, const float* gains, const float* x, std::span<float> out) {
    forEachVector(0, out.size(), [&](auto d, std::size_t i) HWY_ATTR {
        hn::StoreU(hn::Mul(hn::Mul(hn::LoadU(d, x + i), hn::Set(d, factor)), hn::LoadU(d, gains + i)), d, &out[i]);
    });
}

void softCapInLanes(std::span<float> x, float cap) {
    forEachVector(0, x.size(), [&](auto d, std::size_t i) HWY_ATTR {
        const auto share = sigmoid(d, hn::Mul(hn::LoadU(d, &x[i]), hn::Set(d, 2 / cap)));
        hn::StoreU(hn::MulAdd(share, hn::Set(d, 2 * cap), hn::Set(d, -cap)), d, &x[i]);
    });
}

float exponentiateInLanes(std::span<float> x, float shift) {
    return sumOver(x.size(), [&](auto d, std::size_t i) HWY_ATTR {
        const auto value = boundedExp(d, hn::Sub(hn::LoadU(d, &x[i]), hn::Set(d, shift)));
        hn::StoreU(value, d, &x[i]);
        return value;
    });
}

float largestInLanes(std::span<const float> x) {
    const Floats d;
    const std::size_t whole = x.size() - x.size() % hn::Lanes(d);
    auto lanes = hn::Set(d, -std::numeric_limits<float>::infinity());
    for (std::size_t i = 0; i < whole; i += hn::Lanes(d)) {
        lanes = hn::Max(lanes, hn::LoadU(d, &x[i]));
    }
    float most = hn::GetLane(hn::MaxOfLanes(d, lanes));
    for (const float value : x.subspan(whole)) {
        most = std::max(most, value);
    }
    return most;
}

void applyGateInLanes(Activation activation, const float* gate, const float* up, std::span<float> out) {
    const Curve curve(activation);
    forEachVector(0, out.size(), [&](auto d, std::size_t i) HWY_ATTR {
        auto x = hn::LoadU(d, gate + i);
        auto factor = hn::LoadU(d, up + i);
        if (activation == Activation::ClampedSilu) {
            x = hn::Min(x, hn::Set(d, 7));
            factor = hn::Add(hn::Clamp(factor, hn::Set(d, -7), hn::Set(d, 7)), hn::Set(d, 1));
        }
        hn::StoreU(hn::Mul(hn::Mul(x, curve.share(d, x)), factor), d, &out[i]);
    });
}

void gateGradientsInLanes(Activation activation, std::span<const float> gradient, float* gate, float* up) {
    const Curve curve(activation);
    forEachVector(0, gradient.size(), [&](auto d, std::size_t i) HWY_ATTR {
        const auto x = hn::LoadU(d, gate + i);
        const auto share = curve.share(d, x);
        const auto inner = hn::MulAdd(hn::Mul(x, x), hn::Set(d, 3 * curve.cubic), hn::Set(d, curve.linear));
        const auto slope = hn::MulAdd(hn::Mul(x, inner), hn::NegMulAdd(share, share, share), share);
        const auto outer = hn::LoadU(d, &gradient[i]);
        hn::StoreU(hn::Mul(hn::Mul(outer, hn::LoadU(d, up + i)), slope), d, gate + i);
        hn::StoreU(hn::Mul(hn::Mul(outer, x), share), d, up + i);
    });
}

void roundToBytesInLanes(float factor, std::span<const float> x, std::uint8_t zero, std::uint8_t* out) {
    forEachVector(0, x.size(), [&](auto d, std::size_t i) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> di;
        const hn::Rebind<std::uint8_t, decltype(d)> bytes;
        const auto rounded =
            hn::MulAdd(hn::LoadU(d, &x[i]), hn::Set(d, factor), hn::Set(d, integerMagic + static_cast<float>(zero)));
        hn::StoreU(hn::DemoteTo(bytes, hn::And(hn::BitCast(di, rounded), hn::Set(di, 0xFF))), bytes, out + i);
    });
}

void scaleSumsInLanes(float factor, const float* gains, const std::int32_t* sums, float kept, std::span<float> out) {
    forEachVector(0, out.size(), [&](auto d, std::size_t i) HWY_ATTR {
        const auto sum = hn::ConvertTo(d, hn::LoadU(hn::RebindToSigned<decltype(d)>(), sums + i));
        const auto value = hn::Mul(hn::Mul(sum, hn::Set(d, factor)), hn::LoadU(d, gains + i));
        hn::StoreU(kept == 0 ? value : hn::MulAdd(hn::LoadU(d, &out[i]), hn::Set(d, kept), value), d, &out[i]);
    });
}

void roundToLevelsInLanes(std::span<const float> targets, const float* scales, const float* offsets,
                          std::span<const float> levels, std::span<const float> bounds, std::int32_t* indexes,
                          float* values) {
    forEachVector(0, targets.size(), [&](auto d, std::size_t i) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> di;
        const auto scale = hn::LoadU(d, scales + i);
        const auto offset = hn::LoadU(d, offsets + i);
        auto level = hn::Div(hn::Sub(hn::LoadU(d, &targets[i]), offset), scale);
        auto index = hn::Zero(di);
        if (bounds.empty()) {
            const auto lowest = hn::Set(d, levels.front());
            const auto last = hn::Set(di, static_cast<std::int32_t>(levels.size() - 1));
            index = hn::Clamp(hn::NearestInt(hn::Sub(level, lowest)), index, last);
            level = hn::Add(hn::ConvertTo(d, index), lowest);
        } else {
            for (auto step = static_cast<std::int32_t>(bounds.size() + 1) / 2; step > 0; step /= 2) {
                const auto isAbove = hn::Gt(level, hn::GatherIndex(d, bounds.data() + step - 1, index));
                index = hn::Add(index, hn::IfThenElseZero(hn::RebindMask(di, isAbove), hn::Set(di, step)));
            }
            level = hn::GatherIndex(d, levels.data(), index);
        }
        hn::StoreU(index, di, indexes + i);
        hn::StoreU(hn::MulAdd(level, scale, offset), d, values + i);
    });
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(dotInLanes);
HWY_EXPORT(scaleInLanes);
HWY_EXPORT(addScaledInLanes);
HWY_EXPORT(addSquaresInLanes);
HWY_EXPORT(scaleEachInLanes);
HWY_EXPORT(softCapInLanes);
HWY_EXPORT(exponentiateInLanes);
HWY_EXPORT(largestInLanes);
HWY_EXPORT(applyGateInLanes);
HWY_EXPORT(gateGradientsInLanes);
HWY_EXPORT(roundToBytesInLanes);
HWY_EXPORT(scaleSumsInLanes);
HWY_EXPORT(roundToLevelsInLanes);

float dot(std::span<const float> a, const float* b) {
    return HWY_DYNAMIC_DISPATCH(dotInLanes)(a, b);
}

void scale(float factor, std::span<float> x) {
    HWY_DYNAMIC_DISPATCH(scaleInLanes)(factor, x);
}

void addScaled(float factor, const float* x, std::span<float> y) {
    HWY_DYNAMIC_DISPATCH(addScaledInLanes)(factor, x, y);
}

void addSquares(const float* x, std::span<float> sums) {
    HWY_DYNAMIC_DISPATCH(addSquaresInLanes)(x, sums);
}

void scaleEach(float factor, const float* gains, const float* x, std::span<float> out) {
    HWY_DYNAMIC_DISPATCH(scaleEachInLanes)(factor, gains, x, out);
}

void softCap(std::span<float> x, float cap) {
    HWY_DYNAMIC_DISPATCH(softCapInLanes)(x, cap);
}

float exponentiate(std::span<float> x, float shift) {
    return HWY_DYNAMIC_DISPATCH(exponentiateInLanes)(x, shift);
}

float largest(std::span<const float> x) {
    return HWY_DYNAMIC_DISPATCH(largestInLanes)(x);
}

void applyGate(Activation activation, const float* gate, const float* up, std::span<float> out) {
    HWY_DYNAMIC_DISPATCH(applyGateInLanes)(activation, gate, up, out);
}

void gateGradients(Activation activation, std::span<const float> gradient, float* gate, float* up) {
    HWY_DYNAMIC_DISPATCH(gateGradientsInLanes)(activation, gradient, gate, up);
}

void roundToBytes(float factor, std::span<const float> x, std::uint8_t zero, std::uint8_t* out) {
    HWY_DYNAMIC_DISPATCH(roundToBytesInLanes)(factor, x, zero, out);
}

void scaleSums(float factor, const float* gains, const std::int32_t* sums, float kept, std::span<float> out) {
    HWY_DYNAMIC_DISPATCH(scaleSumsInLanes)(factor, gains, sums, kept, out);
}

void roundToLevels(std::span<const float> targets, const float* scales, const float* offsets,
                   std::span<const float> levels, std::span<const float> bounds, std::int32_t* indexes, float* values) {
    HWY_DYNAMIC_DISPATCH(roundToLevelsInLanes)(targets, scales, offsets, levels, bounds, indexes, values);
}

} // namespace ingot::kernels
#endif
