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
template <typename Levels, std::size_t Size, bool HasOffsets>
class Trials {
public:
    /// `importance` may be null. With `subtractsOffset`, the offset cannot be positive.
    HWY_INLINE void start(const Levels& levels, const Floats* values, const Floats* importance, bool subtractsOffset,
                          float emphasis) {
        count_ = 0;
        best_ = Fit::none();
        subtractsOffset_ = subtractsOffset;
        stretch(values);
        weigh(levels, importance, emphasis);
    }

    HWY_INLINE void tryReach(const Levels& levels, Reach reach) {
        if constexpr (HasOffsets) {
            const float slope = (reach.second - reach.first) / (2 * amplitude);
            const float middle = (reach.second + reach.first) / 2 - static_cast<float>(levels.greatestMagnitude());
            run(levels, all(slope), all(middle / slope));
        } else {
            const Floats bound =
                hn::Min(all(std::abs(reach.first) / amplitude), all(std::abs(reach.second)) * inverseOther_);
            run(levels, hn::CopySignToAbs(bound, all(reach.first)), all(0.0F));
        }
    }

    /// Rounding at the best fit so far may find better levels for it.
    HWY_INLINE void refine(const Levels& levels) {
        const Floats limit = all(0.99F / Levels::fineness);
        const Floats middle = best_.offset + best_.scale * all(static_cast<float>(levels.greatestMagnitude()));
        run(levels, hn::Clamp(inverseOrZero(best_.scale), hn::Neg(limit), limit),
            hn::Clamp(hn::Neg(middle), all(-4 * amplitude), all(4 * amplitude)));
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
            const Fit before = best_;
            run(levels, hn::IfThenElseZero(plausible, all(-1.0F) / step), all(0.0F));
            best_.scale = hn::IfThenElse(plausible, best_.scale, before.scale);
        }
    }

    /// The best scale and offset, in the values' own terms.
    [[nodiscard]] HWY_INLINE Fit best(const Levels& levels) const {
        // If the fit all but puts the ends on levels, it is made to. Values on a grid then come back exactly, though
        // the shorts were rounded.
        const Floats inverse = inverseOrZero(best_.scale) * all(Levels::fineness);
        const Fit fit = restore(best_);
        const auto levelAt = [&](Floats end, auto& isClose) HWY_ATTR {
            const Floats level = levels.nearest((end - best_.offset) * inverse);
            isClose = hn::And(isClose, hn::Abs(level * best_.scale + best_.offset - end) < all(1.0F));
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
        std::array low{values[0], values[1]};
        std::array high = low;
        for (std::size_t i = 2; i < Size; ++i) {
            low[i % 2] = hn::Min(low[i % 2], values[i]);
            high[i % 2] = hn::Max(high[i % 2], values[i]);
        }
        return {hn::Min(low[0], low[1]), hn::Max(high[0], high[1])};
    }

    template <typename Value>
    static HWY_INLINE Shorts shortsAt(std::size_t i, const Value& value) {
        return toShorts(value(i * shortsPerLane), value((i + 1) * shortsPerLane - 1));
    }

    HWY_INLINE void stretch(const Floats* values) {
        const auto [low, high] = rangeOf(values);
        if constexpr (HasOffsets) {
            low_ = subtractsOffset_ ? hn::Min(low, all(0.0F)) : low;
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
        }
        const Floats inverse = all(1.0F) / unit_;
        const Floats center = center_;
        inverseUnit_ = inverse;
        inverseOther_ = all(1.0F) / hn::Max(hn::Neg(low_ * inverse), all(1.0F));
        for (std::size_t i = 0; i < vectors; ++i) {
            values_[i] = shortsAt(i, [=](std::size_t j)
                                         HWY_ATTR { return (HasOffsets ? values[j] - center : values[j]) * inverse; });
        }
    }

    HWY_INLINE void weigh(const Levels& levels, const Floats* importance, float emphasis) {
        const int heaviest = levels.heaviest();
        const auto set = [](float value) HWY_ATTR { return hn::Set(shorts, static_cast<std::int16_t>(value)); };
        // An end weighs 1 + emphasis times as much as the middle.
        const float full = importance ? 0x7FFF : static_cast<float>(heaviest);
        const Shorts base = set(full / (1 + emphasis));
        const Shorts extra = set(full * emphasis / (1 + emphasis));
        for (std::size_t i = 0; i < vectors; ++i) {
            const Shorts fraction = values_[i] * set(15);
            weights_[i] = base + hn::MulFixedPoint15(hn::MulFixedPoint15(fraction, fraction), extra);
        }
        topImportance_ = all(1.0F);
        if (importance) {
            topImportance_ = hn::Max(rangeOf(importance).second, all(tiny));
            const Shorts lightest = set(static_cast<float>(1 + heaviest / 4096));
            const Floats factor = all(static_cast<float>(heaviest)) / topImportance_;
            for (std::size_t i = 0; i < vectors; ++i) {
                const Shorts weight = shortsAt(i, [=](std::size_t j) HWY_ATTR { return importance[j] * factor; });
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

    /// Rounds (value + shift) * slope to the levels.
    HWY_INLINE void run(const Levels& levels, Floats slope, Floats shift) {
        const Floats fixedSlope = slope * all(0x1p15F * Levels::fineness);
        const Shorts factor = toShorts(fixedSlope, fixedSlope);
        const Shorts term = toShorts(shift, shift);
        Ints sum = all(0);
        Ints squares = all(0);
        Ints products = all(0);
#pragma GCC unroll 2
        for (std::size_t i = 0; i < vectors; ++i) {
            const Shorts level =
                levels.nearest(hn::MulFixedPoint15(HasOffsets ? values_[i] + term : values_[i], factor));
            const Shorts weighted = levels.weigh(weights_[i], level);
            sum += dot(weights_[i], level);
            squares += dot(weighted, level);
            products += dot(weighted, values_[i]);
        }
        Parabola& trial = trials_[count_++];
        if constexpr (HasOffsets) {
            const Floats meanLevel = toFloats(sum) * inverseWeight_;
            // Levels that are all alike have no slope, and the constant keeps them from having any.
            trial.curvature = hn::Max(toFloats(squares) - toFloats(sum) * meanLevel, all(0.25F));
            const Floats covariance = toFloats(products) - toFloats(sum) * mean_;
            trial.scale = hn::Max(covariance, all(0.0F)) / trial.curvature;
            trial.error = hn::Neg(covariance * trial.scale);
            trial.meanLevel = meanLevel + all(static_cast<float>(levels.greatestMagnitude()));
            keepStorable(trial);
        } else {
            trial.curvature = toFloats(squares);
            trial.scale = toFloats(products) / hn::Max(trial.curvature, all(1.0F));
            trial.error = hn::Neg(toFloats(products) * trial.scale);
            best_.keepBetter({trial.scale, all(0.0F), trial.error});
        }
    }

    HWY_INLINE void keepStorable(Parabola& trial) {
        Fit fit{trial.scale, mean_ - trial.scale * trial.meanLevel, trial.error};
        const Floats excess = fit.offset + center_ * inverseUnit_;
        if (subtractsOffset_ && !hn::AllFalse(floats, excess > all(0.0F))) {
            // The least of the parabola along the line where the offset is zero.
            const Floats over = hn::Max(excess, all(0.0F));
            const Floats pull = weight_ * over / (trial.curvature + weight_ * trial.meanLevel * trial.meanLevel);
            fit = {fit.scale + pull * trial.meanLevel, fit.offset - over, fit.error + pull * over * trial.curvature};
        }
        trial.aim = fit.scale;
        best_.keepBetter(fit);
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
    bool subtractsOffset_;
    std::size_t count_;
    std::array<Parabola, mostTrials> trials_;
};

} // namespace ingot::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
