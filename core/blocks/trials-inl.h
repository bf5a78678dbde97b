// The search for one group's scale and offset.
#if defined(INGOT_TRIALS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_TRIALS_INL_H
#undef INGOT_TRIALS_INL_H
#else
#define INGOT_TRIALS_INL_H
#endif

#include "core/blocks/group-inl.h"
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
/// The trials' scales and offsets are in terms of the group's shorts.
///
/// With `IsShared`, the scale and the offset are to be multiples of a block's, and the offset cannot be positive.
template <typename Levels, std::size_t Size, bool HasOffsets, bool IsShared>
class Trials {
public:
    /// The first step.
    HWY_INLINE void measure(const Floats* values) {
        const auto [low, high] = rangeOf<Size>(values);
        if constexpr (HasOffsets) {
            norm_ = Normalization::aboutCenter(IsShared ? hn::Min(low, all(0.0F)) : low, high);
        } else {
            norm_ = Normalization::aboutZero(low, high);
            inverseLow_ = hn::Min(hn::Abs(norm_.unit / norm_.low), all(1.0F));
        }
    }

    /// The second step. `importance` may be null.
    HWY_INLINE void start(const Levels& levels, const Floats* values, const Floats* importance, bool favorsEnds) {
        count_ = 0;
        best_ = Fit::none();
        group_.setValues(values, norm_);
        topImportance_ = group_.setWeights(levels.heaviest(), importance, favorsEnds);
        if constexpr (HasOffsets) {
            const auto [weight, sum] = group_.totals();
            weight_ = weight;
            inverseWeight_ = all(1.0F) / weight;
            mean_ = sum * inverseWeight_;
        }
    }

    /// In three loops, since in one the CPU would wait for the arithmetic before and after each trial.
    HWY_INLINE void tryReaches(const Levels& levels, std::span<const Reach> reaches) {
        Buffer<Rounding, mostTrials> roundings;
        Buffer<Sums, mostTrials> sums;
        for (std::size_t i = 0; i < reaches.size(); ++i) {
            roundings[i] = roundingFor(levels, reaches[i]);
        }
        for (std::size_t i = 0; i < reaches.size(); ++i) {
            sums[i] = group_.sumUp(levels, roundings[i]);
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
        const Floats step = group_.leastMagnitude();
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
        const Fit fit{best_.scale * norm_.unit, best_.offset * norm_.unit + norm_.center, best_.error};
        const auto levelAt = [&](Floats end, auto& isClose) HWY_ATTR {
            const Floats level = levels.nearest((end - best_.offset) * inverse);
            isClose = hn::And(isClose, hn::Abs(level * best_.scale + best_.offset - end) < tolerance);
            return level;
        };
        auto isClose = hn::FirstN(floats, lanes);
        if constexpr (HasOffsets) {
            const Floats lowLevel = levelAt(norm_.apply(norm_.low), isClose);
            const Floats span = levelAt(norm_.apply(norm_.high), isClose) - lowLevel;
            isClose = hn::And(isClose, span > all(2.0F));
            const Floats scale = norm_.high / span - norm_.low / span;
            return {hn::IfThenElse(isClose, scale, fit.scale),
                    hn::IfThenElse(isClose, norm_.low - scale * lowLevel, fit.offset), fit.error};
        } else {
            const Floats level = levelAt(all(amplitude), isClose);
            return {hn::IfThenElse(isClose, norm_.high / level, fit.scale), fit.offset, fit.error};
        }
    }

    /// The multipliers of these units that make the best scale and offset.
    template <bool OnlyError>
    [[nodiscard]] HWY_INLINE Fit bestMultiples(const IntegerLevels& multipliers, const Fit& units,
                                               const Fit& inverses) const {
        const Floats scaleUnit = units.scale * norm_.inverseUnit;
        const Floats offsetUnit = units.offset * norm_.inverseUnit;
        const Floats perScale = inverses.scale * norm_.unit;
        const Floats perOffset = inverses.offset * norm_.unit;

        Fit best = Fit::none();
        for (std::size_t i = 0; i < count_; ++i) {
            const Parabola& trial = trials_[i];
            Fit fit{multipliers.nearest((HasOffsets ? trial.aim : trial.scale) * perScale), all(0.0F), all(0.0F)};
            const Floats scale = fit.scale * scaleUnit;
            fit.error = trial.errorAt(scale);
            if constexpr (HasOffsets) {
                const Floats offset = mean_ + norm_.center * norm_.inverseUnit - scale * trial.meanLevel;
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
    [[nodiscard]] HWY_INLINE Floats errorUnit() const { return hn::Abs(norm_.unit) * hn::Sqrt(topImportance_); }
    [[nodiscard]] HWY_INLINE Floats leastError() const { return best_.error; }

private:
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

    static HWY_INLINE Rounding roundingAt(Floats slope, Floats shift) {
        const Floats fixed = slope * all(0x1p15F * Levels::fineness);
        return {toShorts(fixed, fixed), toShorts(shift, shift)};
    }

    [[nodiscard]] HWY_INLINE Rounding roundingFor(const Levels& levels, Reach reach) const {
        if constexpr (HasOffsets) {
            const float slope = (reach.second - reach.first) / (2 * amplitude);
            const float middle = (reach.second + reach.first) / 2 - static_cast<float>(levels.greatestMagnitude());
            return roundingAt(all(slope), all(middle / slope));
        } else {
            const Floats first = all(reach.first);
            const Floats slope = hn::Min(hn::Abs(first) * all(1 / amplitude), all(reach.second) * inverseLow_);
            return roundingAt(hn::CopySignToAbs(slope, first), all(0.0F));
        }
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
        const Floats excess = hn::Max(fit.offset + norm_.center * norm_.inverseUnit, all(0.0F));
        if (hn::AllFalse(floats, excess > all(0.0F))) {
            return fit;
        }
        const Floats pull = weight_ * excess / (trial.curvature + weight_ * trial.meanLevel * trial.meanLevel);
        return {fit.scale + pull * trial.meanLevel, fit.offset - excess, fit.error + pull * excess * trial.curvature};
    }

    HWY_INLINE Fit tryOne(const Levels& levels, Floats slope, Floats shift) {
        return record(levels, group_.sumUp(levels, roundingAt(slope, shift)));
    }

    ShortGroup<Size, HasOffsets> group_;
    Normalization norm_;
    Floats inverseLow_; ///< Of the magnitude of the low end, without offsets.
    Floats topImportance_;
    // These three serve only offsets.
    Floats weight_;
    Floats inverseWeight_;
    Floats mean_;
    Fit best_;
    std::size_t count_;
    std::array<Parabola, IsShared ? mostTrials : 0> trials_;
};

} // namespace ingot::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
