// The search for one group's scale and offset.
#if defined(INGOT_TRIALS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_TRIALS_INL_H
#undef INGOT_TRIALS_INL_H
#else
#define INGOT_TRIALS_INL_H
#endif

#include "core/blocks/rounding-inl.h"
#include "core/blocks/strategy.h"

#include <limits>

HWY_BEFORE_NAMESPACE();
namespace ingot::blocks::HWY_NAMESPACE {

/// A scale and an offset, with the error that they leave. Errors serve only to compare, and may be negative.
struct Fit {
    Floats scale;
    Floats offset;
    Floats error;

    static HWY_INLINE Fit none() { return {all(0.0F), all(0.0F), all(std::numeric_limits<float>::max())}; }

    HWY_INLINE void keepBetter(const Fit& other) {
        const auto better = other.error < error;
        scale = hn::IfThenElse(better, other.scale, scale);
        offset = hn::IfThenElse(better, other.offset, offset);
        error = hn::Min(other.error, error);
    }
};

/// A trial rounds the group at some scale and offset, and keeps a few weighted sums of the levels that result. For
/// those levels, the squared error is a parabola in the scale and the offset. So the sums tell the best of both, and
/// also what any others would cost, without another pass over the values.
///
/// The trials run on shorts, where the sums are exact and three times as fast. The group is first stretched so that its
/// ends lie at `amplitude` from zero, and the trials' scales and offsets are in those terms.
///
/// With `IsShared`, the scale and the offset are to be multiples of a block's, and the offset cannot be positive.
template <typename Levels, std::size_t Size, bool HasOffsets, bool IsShared>
class Trials {
public:
    /// The first step.
    HWY_INLINE void measure(const Floats* values) {
        const auto [low, high] = rangeOf(values);
        if constexpr (HasOffsets) {
            low_ = IsShared ? hn::Min(low, all(0.0F)) : low;
            high_ = high;
            center_ = high_ * all(0.5F) + low_ * all(0.5F);
            const Floats radius = hn::Max(high_ - center_, hn::Abs(center_) * all(0x1p-10F));
            unit_ = hn::Max(radius * all(1 / amplitude), all(tiny));
        } else {
            // The unit takes the sign of the peak, which so becomes the high end.
            const auto isUpright = high > hn::Neg(low);
            high_ = hn::IfThenElse(isUpright, high, low);
            low_ = hn::IfThenElse(isUpright, low, high);
            center_ = all(0.0F);
            unit_ = hn::CopySignToAbs(hn::Max(hn::Abs(high_) * all(1 / amplitude), all(tiny)), high_);
            inverseOther_ = hn::Min(hn::Abs(unit_) / hn::Abs(low_), all(1.0F));
        }
        inverseUnit_ = all(1.0F) / unit_;
    }

    /// The second step. `importance` may be null.
    HWY_INLINE void start(const Levels& levels, const Floats* values, const Floats* importance, float emphasis) {
        count_ = 0;
        best_ = Fit::none();
        const auto stretched = [values, center = center_, inverse = inverseUnit_](std::size_t i)
                                   HWY_ATTR { return (HasOffsets ? values[i] - center : values[i]) * inverse; };
        for (std::size_t i = 0; i < vectors; ++i) {
            values_[i] = shortsAt(i, stretched);
        }
        weigh(levels, importance, emphasis);
    }

    /// In three loops, since in one the CPU would wait for the arithmetic before and after each trial.
    HWY_INLINE void tryReaches(const Levels& levels, std::span<const Reach> reaches) {
        std::array<Rounding, mostTrials> roundings;
        std::array<Sums, mostTrials> sums;
        for (std::size_t i = 0; i < reaches.size(); ++i) {
            roundings[i] = roundingFor(levels, reaches[i]);
        }
        for (std::size_t i = 0; i < reaches.size(); ++i) {
            sums[i] = sumUp(levels, roundings[i]);
        }
        Fit best = best_;
        for (std::size_t i = 0; i < reaches.size(); ++i) {
            best.keepBetter(record(levels, sums[i]));
        }
        best_ = best;
    }

    /// Rounding at the best fit so far may find better levels for it.
    HWY_INLINE void refine(const Levels& levels) {
        const Floats limit = all(0.99F / Levels::fineness);
        const Floats middle = best_.offset + best_.scale * all(static_cast<float>(levels.greatestMagnitude()));
        best_.keepBetter(tryOne(levels, hn::Clamp(inverseOrZero(best_.scale), hn::Neg(limit), limit),
                                hn::Clamp(hn::Neg(middle), all(-4 * amplitude), all(4 * amplitude))));
    }

    /// Values that were quantized before need not reach the last level. Their least magnitude is then the scale.
    HWY_INLINE void tryLeastMagnitude(const Levels& levels) {
        const Shorts none = hn::Set(shorts, 0x7FFF);
        Shorts least = none;
        for (const Shorts value : values_) {
            least = hn::Min(least, hn::And(hn::Abs(value) + none, none));
        }
        const Floats step = toFloats(leastOfLane(least) + all(1));
        const auto plausible = step * all(static_cast<float>(levels.greatestMagnitude())) > all(amplitude - 32);
        if (!hn::AllFalse(floats, plausible)) {
            Fit fit = tryOne(levels, hn::IfThenElseZero(plausible, all(-1.0F) / step), all(0.0F));
            // It wins a tie, since a fraction of this scale may not be an f16.
            fit.error *= all(1 + 0x1p-20F);
            best_.keepBetter(fit);
        }
    }

    /// The best scale and offset, in the values' own terms.
    [[nodiscard]] HWY_INLINE Fit best(const Levels& levels) const {
        // If the fit all but puts the ends on levels, it is made to. Values on a grid then come back exactly, though
        // the shorts were rounded.
        const Floats inverse = inverseOrZero(best_.scale) * all(Levels::fineness);
        const Floats tolerance = all(std::clamp(160.0F / static_cast<float>(levels.count()), 1.0F, 8.0F));
        const Fit fit = restore(best_);
        const auto levelAt = [&](Floats end, auto& isClose) HWY_ATTR {
            const Floats level = levels.nearest((end - best_.offset) * inverse);
            isClose = hn::And(isClose, hn::Abs(level * best_.scale + best_.offset - end) < tolerance);
            return level;
        };
        auto isClose = hn::FirstN(floats, lanes);
        if constexpr (HasOffsets) {
            const Floats lowLevel = levelAt((low_ - center_) * inverseUnit_, isClose);
            const Floats span = levelAt((high_ - center_) * inverseUnit_, isClose) - lowLevel;
            isClose = hn::And(isClose, span > all(2.0F));
            const Floats scale = high_ / span - low_ / span;
            return {hn::IfThenElse(isClose, scale, fit.scale),
                    hn::IfThenElse(isClose, low_ - scale * lowLevel, fit.offset), fit.error};
        } else {
            const Floats level = levelAt(all(amplitude), isClose);
            return {hn::IfThenElse(isClose, high_ / level, fit.scale), fit.offset, fit.error};
        }
    }

    /// The best scale and offset that are multiples of these units.
    template <bool OnlyError>
    [[nodiscard]] HWY_INLINE Fit bestMultiples(const IntegerLevels& multipliers, const Fit& units,
                                               const Fit& inverses) const {
        const Floats scaleUnit = units.scale * inverseUnit_;
        const Floats offsetUnit = units.offset * inverseUnit_;
        const Floats perScale = inverses.scale * unit_;
        const Floats perOffset = inverses.offset * unit_;
        const Floats mean = mean_ + center_ * inverseUnit_;
        Fit best = Fit::none();
        for (std::size_t i = 0; i < count_; ++i) {
            const Parabola& trial = trials_[i];
            Fit fit{multipliers.nearest((HasOffsets ? trial.aim : trial.scale) * perScale), all(0.0F), all(0.0F)};
            const Floats scale = fit.scale * scaleUnit;
            fit.error = trial.errorAt(scale);
            if constexpr (HasOffsets) {
                const Floats offset = mean - scale * trial.meanLevel;
                fit.offset = multipliers.nearest(offset * perOffset);
                const Floats miss = fit.offset * offsetUnit - offset;
                fit.error += weight_ * miss * miss;
            }
            if constexpr (OnlyError) {
                best.error = hn::Min(best.error, fit.error);
            } else {
                best.keepBetter(fit);
            }
        }
        return best;
    }

    /// What one of its errors stands for is the square of this.
    [[nodiscard]] HWY_INLINE Floats errorUnit() const { return hn::Abs(unit_) * hn::Sqrt(topImportance_); }
    [[nodiscard]] HWY_INLINE Floats leastError() const { return best_.error; }

private:
    /// A weight times a level fits a short, so that 32 of those times a value fit an int.
    static constexpr float amplitude = 2048;
    static constexpr std::size_t vectors = Size / shortsPerLane;

    /// A value rounds to the level nearest to (value + shift) * slope.
    struct Rounding {
        Shorts slope; ///< With 15 bits after the point.
        Shorts shift;

        static HWY_INLINE Rounding of(Floats slope, Floats shift) {
            const Floats fixed = slope * all(0x1p15F * Levels::fineness);
            return {toShorts(fixed, fixed), toShorts(shift, shift)};
        }
    };

    /// Each term is weighted.
    struct Sums {
        Ints levels;
        Ints squares;
        Ints products; ///< Of levels and values.
    };

    struct Parabola {
        Floats scale; ///< Where the error is least.
        Floats error;
        Floats curvature;
        Floats meanLevel;
        Floats aim; ///< The best scale with an offset that can be stored.

        [[nodiscard]] HWY_INLINE Floats errorAt(Floats other) const {
            return error + curvature * (other - scale) * (other - scale);
        }
    };

    [[nodiscard]] HWY_INLINE Fit restore(const Fit& fit) const {
        return {fit.scale * unit_, HasOffsets ? fit.offset * unit_ + center_ : all(0.0F), fit.error};
    }

    static HWY_INLINE std::pair<Floats, Floats> rangeOf(const Floats* values) {
        Floats low = values[0];
        Floats high = low;
        for (std::size_t i = 0; i < Size; i += 2) {
            low = hn::Min(low, hn::Min(values[i], values[i + 1]));
            high = hn::Max(high, hn::Max(values[i], values[i + 1]));
        }
        return {low, high};
    }

    template <typename Value>
    static HWY_INLINE Shorts shortsAt(std::size_t i, const Value& value) {
        return toShorts(value(i * shortsPerLane), value((i + 1) * shortsPerLane - 1));
    }

    HWY_INLINE void weigh(const Levels& levels, const Floats* importance, float emphasis) {
        const int heaviest = levels.heaviest();
        const auto set = [](float value) HWY_ATTR { return hn::Set(shorts, static_cast<std::int16_t>(value)); };
        // An end weighs 1 + emphasis times as much as the middle.
        const float full = importance ? 0x7FFF : static_cast<float>(heaviest);
        const Shorts base = set(full / (1 + emphasis));
        const Shorts extra = set(full * emphasis / (1 + emphasis));
        if (emphasis == 0) {
            weights_.fill(base);
        }
        for (std::size_t i = 0; i < vectors && emphasis != 0; ++i) {
            const Shorts fraction = values_[i] * set(15);
            weights_[i] = base + hn::MulFixedPoint15(hn::MulFixedPoint15(fraction, fraction), extra);
        }
        topImportance_ = all(1.0F);
        if (importance) {
            topImportance_ = rangeOf(importance).second + all(tiny);
            const Shorts lightest = set(static_cast<float>(1 + heaviest / 4096));
            const Floats factor = all(static_cast<float>(heaviest)) / topImportance_;
            for (std::size_t i = 0; i < vectors; ++i) {
                const Shorts weight =
                    shortsAt(i, [=](std::size_t j) HWY_ATTR { return (importance[j] + all(tiny)) * factor; });
                weights_[i] = hn::Max(hn::MulFixedPoint15(weight, weights_[i]), lightest);
            }
        }
        mean_ = all(0.0F);
        if constexpr (HasOffsets) {
            Ints weight = all(0);
            Ints sum = all(0);
            for (std::size_t i = 0; i < vectors; ++i) {
                weight += dot(weights_[i], set(1));
                sum += dot(weights_[i], values_[i]);
            }
            weight_ = toFloats(weight);
            inverseWeight_ = all(1.0F) / weight_;
            mean_ = toFloats(sum) * inverseWeight_;
        }
    }

    [[nodiscard]] HWY_INLINE Rounding roundingFor(const Levels& levels, Reach reach) const {
        if constexpr (HasOffsets) {
            const float slope = (reach.second - reach.first) / (2 * amplitude);
            const float middle = (reach.second + reach.first) / 2 - static_cast<float>(levels.greatestMagnitude());
            return {hn::Set(shorts, static_cast<std::int16_t>(slope * 0x1p15F + 0.5F)),
                    hn::Set(shorts, static_cast<std::int16_t>(middle / slope))};
        } else {
            const Floats first = all(reach.first);
            const Floats slope = hn::Min(hn::Abs(first) * all(1 / amplitude), all(reach.second) * inverseOther_);
            return Rounding::of(hn::CopySignToAbs(slope, first), all(0.0F));
        }
    }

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

    /// Gives the trial's best fit that can be stored.
    HWY_INLINE Fit record(const Levels& levels, const Sums& sums) {
        Parabola trial{};
        Floats covariance = toFloats(sums.products);
        trial.curvature = toFloats(sums.squares);
        if constexpr (HasOffsets) {
            const Floats sum = toFloats(sums.levels);
            covariance = hn::Max(covariance - sum * mean_, all(0.0F));
            trial.curvature -= sum * sum * inverseWeight_;
            trial.meanLevel = sum * inverseWeight_ + all(static_cast<float>(levels.greatestMagnitude()));
        }
        // Levels that are all alike have no slope.
        trial.curvature = hn::Max(trial.curvature, all(0.25F));
        trial.scale = covariance / trial.curvature;
        trial.error = hn::Neg(covariance * trial.scale);
        Fit fit{trial.scale, HasOffsets ? mean_ - trial.scale * trial.meanLevel : all(0.0F), trial.error};
        if constexpr (IsShared) {
            Parabola& kept = trials_[count_++];
            if constexpr (HasOffsets) {
                fit = withoutPositiveOffset(trial, fit);
                kept.meanLevel = trial.meanLevel;
                kept.aim = fit.scale;
            }
            kept.scale = trial.scale;
            kept.error = trial.error;
            kept.curvature = trial.curvature;
        }
        return fit;
    }

    /// Where the offset is positive, takes the least of the parabola along the line where it is zero.
    [[nodiscard]] HWY_INLINE Fit withoutPositiveOffset(const Parabola& trial, const Fit& fit) const {
        const Floats excess = hn::Max(fit.offset + center_ * inverseUnit_, all(0.0F));
        if (hn::AllFalse(floats, excess > all(0.0F))) {
            return fit;
        }
        const Floats pull = weight_ * excess / (trial.curvature + weight_ * trial.meanLevel * trial.meanLevel);
        return {fit.scale + pull * trial.meanLevel, fit.offset - excess, fit.error + pull * excess * trial.curvature};
    }

    HWY_INLINE Fit tryOne(const Levels& levels, Floats slope, Floats shift) {
        return record(levels, sumUp(levels, Rounding::of(slope, shift)));
    }

    std::array<Shorts, vectors> values_;
    std::array<Shorts, vectors> weights_;
    Floats low_;
    Floats high_;
    Floats center_;
    Floats unit_; ///< A value is center_ + unit_ * its short.
    Floats inverseUnit_;
    Floats inverseOther_;
    Floats topImportance_;
    Floats weight_;
    Floats inverseWeight_;
    Floats mean_;
    Fit best_;

    std::size_t count_;
    std::array<Parabola, IsShared ? mostTrials : 1> trials_;
};

} // namespace ingot::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
