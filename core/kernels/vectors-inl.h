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

} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
