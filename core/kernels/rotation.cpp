#include "core/kernels/rotation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/rotation.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

/// One factor of the Kronecker product, on values that lie `stride` apart. The compiler vectorizes it for each target.
HWY_INLINE void mixFours(std::span<float> values, std::size_t stride) {
    for (std::size_t first = 0; first < values.size(); first += 4 * stride) {
        float* HWY_RESTRICT a = &values[first];
        float* HWY_RESTRICT b = a + stride;
        float* HWY_RESTRICT c = b + stride;
        float* HWY_RESTRICT d = c + stride;
        for (std::size_t i = 0; i < stride; ++i) {
            const float w = a[i];
            const float x = b[i];
            const float y = c[i];
            const float z = d[i];
            const float half = ((w + x) + (y + z)) * 0.5F;
            a[i] = half - z;
            b[i] = half - y;
            c[i] = half - x;
            d[i] = half - w;
        }
    }
}

void rotateRuns(std::span<float> values, std::size_t size) {
    // Short strides vectorize only as constants.
    mixFours(values, 1);
    if (size > 4) {
        mixFours(values, 4);
    }
    if (size > 16) {
        mixFours(values, 16);
    }
    for (std::size_t stride = 64; stride < size; stride *= 4) {
        mixFours(values, stride);
    }
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(rotateRuns);

void rotate(std::span<float> values, std::size_t size) {
    HWY_DYNAMIC_DISPATCH(rotateRuns)(values, size);
}

} // namespace ingot::kernels
#endif
