// Gives each block a lane of its own, so that no sum crosses lanes and every vector width gives the same bits.
#if defined(INGOT_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_LANES_INL_H
#undef INGOT_LANES_INL_H
#else
#define INGOT_LANES_INL_H
#endif

#include "core/blocks/grid.h"

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ingot::blocks::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 8> floats;
constexpr hn::RebindToSigned<decltype(floats)> ints;
constexpr std::size_t lanes = hn::MaxLanes(floats);
using Floats = hn::Vec<decltype(floats)>;
using Ints = hn::Vec<decltype(ints)>;

HWY_INLINE Floats all(float value) {
    return hn::Set(floats, value);
}

HWY_INLINE Ints all(int value) {
    return hn::Set(ints, value);
}

HWY_INLINE Floats toFloats(Ints values) {
    return hn::ConvertTo(floats, values);
}

HWY_INLINE Ints bitsOf(Floats values) {
    return hn::BitCast(ints, values);
}

HWY_INLINE Floats fromBits(Ints bits) {
    return hn::BitCast(floats, bits);
}

/// An array whose elements are not constructed. On NEON, GCC cannot inline a vector's constructor into an implicit one.
template <typename Element, std::size_t Count>
union Buffer {
    HWY_INLINE Buffer() {} // NOLINT(modernize-use-equals-default): that would construct them.
    HWY_INLINE Element& operator[](std::size_t i) { return elements[i]; }
    HWY_INLINE const Element& operator[](std::size_t i) const { return elements[i]; }

    std::array<Element, Count> elements;
};

/// The values that a lane takes at a time: one large block, or several small ones.
constexpr std::size_t laneSize = largestBlock;

/// Calls set(block, value) for each lane, whose blocks are `step` apart.
template <typename Set>
HWY_INLINE void scatter(Ints values, BlockScales* blocks, std::size_t step, const Set& set) {
    std::array<std::int32_t, lanes> each;
    hn::StoreU(values, ints, each.data());
    for (std::size_t lane = 0; lane < lanes; ++lane) {
        set(blocks[lane * step], each[lane]);
    }
}

/// Integers of 16 bits, of which a block has this many side by side in its lane.
constexpr std::size_t shortsPerLane = HWY_TARGET == HWY_SCALAR ? 1 : 2;
constexpr hn::CappedTag<std::int16_t, lanes * shortsPerLane> shorts;
using Shorts = hn::Vec<decltype(shorts)>;

HWY_INLINE Shorts allShorts(int value) {
    return hn::Set(shorts, static_cast<std::int16_t>(value));
}

/// For each lane, the sum of the products of its shorts.
HWY_INLINE Ints dot(Shorts a, Shorts b) {
    Ints second = all(0);
    const Ints first = hn::ReorderWidenMulAccumulate(ints, a, b, all(0), second);
    return hn::RearrangeToOddPlusEven(first, second);
}

using ByteTable = std::array<std::uint8_t, 16>;

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE Shorts lowHalves(Ints first, Ints /*second*/) {
    return hn::Set(shorts, static_cast<std::int16_t>(hn::GetLane(first)));
}

HWY_INLINE Ints leastOfLane(Shorts values) {
    return hn::PromoteTo(ints, values);
}

template <typename D>
HWY_INLINE hn::Vec<D> lookUp(D d, const ByteTable& table, hn::Vec<D> indexes) {
    return hn::Set(d, table[hn::GetLane(indexes)]);
}

HWY_INLINE void loadLanes(const float* in, Floats* out) {
    for (std::size_t i = 0; i < laneSize; ++i) {
        out[i] = all(in[i]);
    }
}

HWY_INLINE void storeWords(const std::array<Ints, 4>& words, std::uint8_t* out) {
    hwy::CopyBytes<16>(words.data(), out);
}

#else

HWY_INLINE Shorts lowHalves(Ints first, Ints second) {
    return hn::BitCast(shorts, hn::Or(hn::And(first, all(0xFFFF)), hn::ShiftLeft<16>(second)));
}

HWY_INLINE Ints leastOfLane(Shorts values) {
    const Ints both = hn::BitCast(ints, values);
    return hn::Min(hn::ShiftRight<16>(both), hn::ShiftRight<16>(hn::ShiftLeft<16>(both)));
}

/// The table must be aligned to its size.
template <typename D>
HWY_INLINE hn::Vec<D> lookUp(D d, const ByteTable& table, hn::Vec<D> indexes) {
    const hn::Repartition<std::uint8_t, D> bytes;
    const auto found = hn::TableLookupBytes(hn::LoadDup128(bytes, table.data()), hn::BitCast(bytes, indexes));
    // The upper bytes of each index find the first entry. Unlike a mask, this subtraction merges with the next one.
    return hn::BitCast(d, found) - hn::Set(d, static_cast<hn::TFromD<D>>(table[0] * 0x01010100U));
}

/// Transposes each square of four lanes in four vectors.
HWY_INLINE std::array<Ints, 4> transposeSquares(const std::array<Ints, 4>& rows) {
    const auto a = hn::InterleaveLower(ints, rows[0], rows[2]);
    const auto b = hn::InterleaveLower(ints, rows[1], rows[3]);
    const auto c = hn::InterleaveUpper(ints, rows[0], rows[2]);
    const auto d = hn::InterleaveUpper(ints, rows[1], rows[3]);
    return {hn::InterleaveLower(ints, a, b), hn::InterleaveUpper(ints, a, b), hn::InterleaveLower(ints, c, d),
            hn::InterleaveUpper(ints, c, d)};
}

/// Four values of one lane, and of the fourth lane after it if there is one.
template <typename D>
HWY_INLINE Ints loadFour(D d, const float* in) {
    if constexpr (lanes == 4) {
        return bitsOf(hn::LoadU(d, in));
    } else {
        const hn::Half<D> half;
        return bitsOf(hn::Combine(d, hn::LoadU(half, in + 4 * laneSize), hn::LoadU(half, in)));
    }
}

template <typename D>
HWY_INLINE void storeFour(D /*ints*/, Ints words, std::uint8_t* out) {
    const hn::Repartition<std::uint8_t, D> bytes;
    if constexpr (lanes == 4) {
        hn::StoreU(hn::BitCast(bytes, words), bytes, out);
    } else {
        const hn::Half<decltype(bytes)> half;
        hn::StoreU(hn::LowerHalf(half, hn::BitCast(bytes, words)), half, out);
        hn::StoreU(hn::UpperHalf(half, hn::BitCast(bytes, words)), half, out + 4 * laneSize);
    }
}

/// out[i] gets value i of every lane.
HWY_INLINE void loadLanes(const float* in, Floats* out) {
    for (std::size_t i = 0; i < laneSize; i += 4, in += 4) {
        const auto columns =
            transposeSquares({loadFour(floats, in), loadFour(floats, in + laneSize),
                              loadFour(floats, in + 2 * laneSize), loadFour(floats, in + 3 * laneSize)});
        for (std::size_t j = 0; j < 4; ++j) {
            out[i + j] = fromBits(columns[j]);
        }
    }
}

/// Stores four words of every lane.
HWY_INLINE void storeWords(const std::array<Ints, 4>& words, std::uint8_t* out) {
    const auto rows = transposeSquares(words);
    for (std::size_t lane = 0; lane < 4; ++lane) {
        storeFour(ints, rows[lane], out + lane * laneSize);
    }
}

#endif

} // namespace ingot::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
