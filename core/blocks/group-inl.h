// One group of each lane as shorts, in which a pass over the values is exact and three times as fast as in floats.
#if defined(INGOT_GROUP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_GROUP_INL_H
#undef INGOT_GROUP_INL_H
#else
#define INGOT_GROUP_INL_H
#endif

#include "core/blocks/rounding-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::blocks::HWY_NAMESPACE {

/// A group's shorts lie this near to zero. A weight times a level fits a short, so 32 of those times a value fit an
/// int.
constexpr float amplitude = 2048;

struct Range {
    Floats low;
    Floats high;
};

template <std::size_t Size>
HWY_INLINE Range rangeOf(const Floats* values) {
    Floats low = values[0];
    Floats high = low;
    for (std::size_t i = 0; i < Size; i += 2) {
        low = hn::Min(low, hn::Min(values[i], values[i + 1]));
        high = hn::Max(high, hn::Max(values[i], values[i + 1]));
    }
    // CPUs differ in which of 0 and -0 is the least.
    return {low + all(0.0F), high + all(0.0F)};
}

/// How a group is scaled to the amplitude: a value is center + unit * its short.
struct Normalization {
    /// Both ends come to lie at the amplitude.
    static HWY_INLINE Normalization aboutCenter(Floats low, Floats high) {
        const Floats center = high * all(0.5F) + low * all(0.5F);
        const Floats radius = hn::Max(high - center, hn::Abs(center) * all(0x1p-10F));
        const Floats unit = hn::Max(radius * all(1 / amplitude), all(tiny));
        return {low, high, center, unit, all(1.0F) / unit};
    }

    /// The unit takes the sign of the peak, which so becomes the high end.
    static HWY_INLINE Normalization aboutZero(Floats low, Floats high) {
        const auto highIsPeak = high > hn::Neg(low);
        const Floats peak = hn::IfThenElse(highIsPeak, high, low);
        const Floats unit = hn::CopySignToAbs(hn::Max(hn::Abs(peak) * all(1 / amplitude), all(tiny)), peak);
        return {hn::IfThenElse(highIsPeak, low, high), peak, all(0.0F), unit, all(1.0F) / unit};
    }

    [[nodiscard]] HWY_INLINE Floats apply(Floats value) const { return (value - center) * inverseUnit; }

    Floats low;
    Floats high;
    Floats center;
    Floats unit;
    Floats inverseUnit;
};

/// A short rounds to the level nearest to (short + shift) * slope.
struct Rounding {
    Shorts slope; ///< With 15 bits after the point.
    Shorts shift;
};

/// Sums over a group, in which each term is weighted.
struct Sums {
    Ints levels;
    Ints squares;
    Ints products; ///< Of levels and values.
};

template <std::size_t Size, bool HasOffsets>
class ShortGroup {
public:
    HWY_INLINE void setValues(const Floats* values, const Normalization normalization) {
        for (std::size_t i = 0; i < vectors; ++i) {
            values_[i] = shortsAt(i, [&](std::size_t j) HWY_ATTR {
                return HasOffsets ? normalization.apply(values[j]) : values[j] * normalization.inverseUnit;
            });
        }
    }

    /// Gives the importance that a weight of `heaviest` stands for. `importance` may be null.
    HWY_INLINE Floats setWeights(int heaviest, const Floats* importance, bool favorsEnds) {
        Floats top = all(1.0F);
        if (importance) {
            top = rangeOf<Size>(importance).high + all(tiny);
            const Floats factor = all(static_cast<float>(heaviest)) / top;
            const Shorts lightest = allShorts(1 + heaviest / 4096);
            for (std::size_t i = 0; i < vectors; ++i) {
                const auto scaled = [&](std::size_t j) HWY_ATTR { return (importance[j] + all(tiny)) * factor; };
                weights_[i] = hn::Max(shortsAt(i, scaled), lightest);
            }
        } else {
            weights_.fill(allShorts(heaviest));
        }
        // From a half in the middle to nearly one at the ends. Even the lightest weight does not round to zero.
        for (std::size_t i = 0; i < vectors && favorsEnds; ++i) {
            const Shorts fraction = values_[i] * allShorts(11);
            const Shorts share = hn::MulFixedPoint15(fraction, fraction) + allShorts(1 << 14);
            weights_[i] = hn::MulFixedPoint15(weights_[i], share);
        }
        return top;
    }

    /// The sum of the weights, and that of the weighted values.
    [[nodiscard]] HWY_INLINE std::array<Floats, 2> totals() const {
        Ints weights = all(0);
        Ints values = all(0);
        for (std::size_t i = 0; i < vectors; ++i) {
            weights += dot(weights_[i], allShorts(1));
            values += dot(weights_[i], values_[i]);
        }
        return {toFloats(weights), toFloats(values)};
    }

    /// Of those that are not zero.
    [[nodiscard]] HWY_INLINE Floats leastMagnitude() const {
        const Shorts mask = allShorts(0x7FFF);
        Shorts least = mask;
        for (const Shorts value : values_) {
            least = hn::Min(least, hn::And(hn::Abs(value) - allShorts(1), mask));
        }
        return toFloats(leastOfLane(least) + all(1));
    }

    template <typename Levels>
    [[nodiscard]] HWY_INLINE Sums sumUp(const Levels& levels, const Rounding& rounding) const {
        Sums sums{all(0), all(0), all(0)};
#pragma GCC unroll 4
        for (std::size_t i = 0; i < vectors; ++i) {
            const Shorts shifted = HasOffsets ? values_[i] + rounding.shift : values_[i];
            const Shorts level = levels.nearest(hn::MulFixedPoint15(shifted, rounding.slope));
            const Shorts weighted = levels.weigh(weights_[i], level);
            if constexpr (HasOffsets) {
                sums.levels += dot(weights_[i], level);
            }
            sums.squares += dot(weighted, level);
            sums.products += dot(weighted, values_[i]);
        }
        return sums;
    }

private:
    static constexpr std::size_t vectors = Size / shortsPerLane;

    template <typename Value>
    static HWY_INLINE Shorts shortsAt(std::size_t i, const Value& value) {
        return toShorts(value(i * shortsPerLane), value((i + 1) * shortsPerLane - 1));
    }

    std::array<Shorts, vectors> values_;
    std::array<Shorts, vectors> weights_;
};

} // namespace ingot::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
