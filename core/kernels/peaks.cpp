#include "core/kernels/peaks.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/peaks.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/vectors-inl.h"

// The plain loops are vectorized by the compiler, once for each target.
HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

void rankEachColumn(const float* HWY_RESTRICT values, std::size_t rows, std::size_t cols,
                    std::uint32_t* HWY_RESTRICT ranks) {
    std::fill_n(ranks, cols, 0);
    for (std::size_t row = 0; row < rows; ++row) {
        for (std::size_t col = 0; col < cols; ++col) {
            ranks[col] = std::max(ranks[col], rankOf(values[row * cols + col]));
        }
    }
}

void turnEachIntoError(const float* HWY_RESTRICT before, float* HWY_RESTRICT after, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
        after[i] = errorOf(before[i], after[i]);
    }
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(rankEachColumn);
HWY_EXPORT(turnEachIntoError);

void rankColumns(std::span<const float> values, std::span<std::uint32_t> ranks) {
    HWY_DYNAMIC_DISPATCH(rankEachColumn)(values.data(), values.size() / ranks.size(), ranks.size(), ranks.data());
}

void turnIntoErrors(std::span<const float> before, std::span<float> after) {
    HWY_DYNAMIC_DISPATCH(turnEachIntoError)(before.data(), after.data(), after.size());
}

} // namespace ingot::kernels
#endif
