// Included once for each Highway target, hence the toggle in place of an include guard.
#if defined(INGOT_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_VECTORS_INL_H
#undef INGOT_VECTORS_INL_H
#else
#define INGOT_VECTORS_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;

/// Adding this to a float of a magnitude below 2^22 rounds it to the nearest even integer, and leaves that in its low
/// bits.
constexpr float integerMagic = 0x1.8p23F;

/// Calls body(tag, index) on whole vectors of floats, and then on single lanes for what is left.
template <typename Body>
HWY_INLINE void forEachVector(std::size_t begin, std::size_t end, const Body& body) {
    const Floats whole;
    std::size_t i = begin;
    for (; i + hn::Lanes(whole) <= end; i += hn::Lanes(whole)) {
        body(whole, i);
    }
    for (; i < end; ++i) {
        body(hn::CappedTag<float, 1>(), i);
    }
}

#if HWY_TARGET == HWY_SCALAR
// Vectors of one lane have no use for these.
template <typename D, typename V>
V evenLanes(D d, V a, V b) = delete;
template <typename D, typename V>
V oddLanes(D d, V a, V b) = delete;
#else
/// The even lanes of `a`, and then those of `b`.
template <typename D, typename V>
HWY_INLINE V evenLanes(D d, V a, V b) {
    return hn::ConcatEven(d, b, a);
}

template <typename D, typename V>
HWY_INLINE V oddLanes(D d, V a, V b) {
    return hn::ConcatOdd(d, b, a);
}
#endif

} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
