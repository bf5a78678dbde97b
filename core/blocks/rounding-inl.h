// Rounds to a grid's levels and to f16. Each kind of levels takes values that have been multiplied by its `fineness`.
#if defined(INGOT_ROUNDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_ROUNDING_INL_H
#undef INGOT_ROUNDING_INL_H
#else
#define INGOT_ROUNDING_INL_H
#endif

#include "core/blocks/grid.h"
#include "core/blocks/lanes-inl.h"
#include "core/kernels/floats-inl.h"

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace ingot::blocks::HWY_NAMESPACE {

using kernels::HWY_NAMESPACE::integerMagic;
using kernels::HWY_NAMESPACE::Minifloat;

/// Rounds the values of two vectors, which must fit.
HWY_INLINE Shorts toShorts(Floats first, Floats second) {
    return lowHalves(bitsOf(first + all(integerMagic)), bitsOf(second + all(integerMagic)));
}

/// No f16 scale reaches below this, and its square is still a normal float.
constexpr float tiny = 0x1p-50F;

HWY_INLINE Floats inverseOrZero(Floats values) {
    return hn::IfThenElseZero(hn::Abs(values) > all(tiny), all(1.0F) / values);
}

class IntegerLevels {
public:
    static constexpr float fineness = 1;

    IntegerLevels(int bits, bool isSigned, bool spareLowest = false)
        : first_(all(std::bit_cast<int>(integerMagic) - (isSigned ? 1 << (bits - 1) : 0))),
          low_(first_ + all(spareLowest ? 1 : 0)), high_(first_ + all((1 << bits) - 1)), half_(1 << (bits - 1)),
          heaviest_(0x7FFF >> (bits - 1)) {}

    [[nodiscard]] HWY_INLINE Floats nearest(Floats values) const { return fromBits(round(values)) - all(integerMagic); }
    [[nodiscard]] HWY_INLINE Ints code(Floats values) const { return round(values) - first_; }

    /// Shorts count from the middle code, even if the levels are not signed.
    [[nodiscard]] HWY_INLINE Shorts nearest(Shorts values) const {
        return hn::Clamp(values, allShorts(-half_), allShorts(half_ - 1));
    }
    [[nodiscard]] int count() const { return 2 * half_; }
    [[nodiscard]] int greatestMagnitude() const { return half_; }
    /// A weight up to heaviest() times a level, or a fixed share of that, as a short.
    [[nodiscard]] HWY_INLINE Shorts weigh(Shorts weights, Shorts levels) const { return weights * levels; }
    [[nodiscard]] int heaviest() const { return heaviest_; }

private:
    /// Near the magic number, floats and their bits count alike, and integer instructions have more ports.
    [[nodiscard]] HWY_INLINE Ints round(Floats values) const {
        return hn::Clamp(bitsOf(values + all(integerMagic)), low_, high_);
    }

    Ints first_;
    Ints low_;
    Ints high_;
    int half_;
    int heaviest_;
};

/// The line is cut into equal cells, so placed that the level nearest to a value in cell c is level c or c + 1. One
/// comparison with the midpoint of those two then decides.
class Iq4Levels {
    static constexpr int stepBits = 7;
    static constexpr float cellWidth = 13.6F;
    static constexpr int firstCell = -1032; ///< In steps.
    static constexpr int slack = 64;        ///< The outermost midpoints lie up to this many steps outside their cells.

public:
    static constexpr float fineness = (1 << stepBits) / cellWidth;

    [[nodiscard]] HWY_INLINE Floats nearest(Floats values) const {
        return toFloats(lookUp(ints, raisedLevels, code(values)) - all(128));
    }
    [[nodiscard]] HWY_INLINE Ints code(Floats values) const {
        return codeOfSteps(ints, IntegerLevels(12, true).code(values) - all(1 << 11));
    }

    [[nodiscard]] HWY_INLINE Shorts nearest(Shorts values) const {
        return lookUp(shorts, raisedLevels, codeOfSteps(shorts, values)) - allShorts(128);
    }
    [[nodiscard]] static int count() { return iq4Levels.size(); }
    [[nodiscard]] static int greatestMagnitude() { return -iq4Levels[0]; }
    /// Exact products would leave the weights eight bits, and importance varies more than that.
    [[nodiscard]] HWY_INLINE Shorts weigh(Shorts weights, Shorts levels) const {
        return hn::MulFixedPoint15(weights, hn::ShiftLeft<8>(levels));
    }
    [[nodiscard]] static int heaviest() { return 0x7FF0; }

private:
    template <typename D>
    static HWY_INLINE hn::Vec<D> codeOfSteps(D d, hn::Vec<D> steps) {
        const auto cell =
            hn::Clamp(hn::ShiftRight<stepBits>(steps - hn::Set(d, firstCell)), hn::Zero(d), hn::Set(d, 14));
        const auto midpoint =
            lookUp(d, midpoints, cell) + hn::Set(d, firstCell - slack) + hn::ShiftLeft<stepBits>(cell);
        return cell - hn::VecFromMask(d, steps > midpoint);
    }

    alignas(16) static constexpr ByteTable midpoints = [] {
        ByteTable table{};
        for (int cell = 0; cell < 15; ++cell) {
            const float midpoint = static_cast<float>(iq4Levels[cell] + iq4Levels[cell + 1]) / 2 * fineness;
            table[cell] =
                static_cast<std::uint8_t>(midpoint - static_cast<float>(firstCell - slack + (cell << stepBits)));
        }
        return table;
    }();
    alignas(16) static constexpr ByteTable raisedLevels = [] {
        ByteTable table{};
        std::ranges::transform(iq4Levels, table.begin(), [](int level) { return level + 128; });
        return table;
    }();
};

/// A small float type, which saturates.
class FloatLevels {
public:
    static constexpr float fineness = 1;

    explicit FloatLevels(DType type) : type_(info(type)) {}

    [[nodiscard]] HWY_INLINE Floats nearest(Floats values) const { return type_.decode(floats, code(values)); }
    [[nodiscard]] HWY_INLINE Ints code(Floats values) const {
        const Ints magnitude = type_.encodeMagnitude(floats, bitsOf(hn::Abs(values)), type_.largest);
        return hn::Or(hn::And(magnitude, all(type_.allOnes)), type_.signOf(ints, bitsOf(values)));
    }

private:
    Minifloat type_;
};

} // namespace ingot::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
