#include "core/kernels/bundles.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/bundles.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

template <std::size_t Rows>
HWY_INLINE void addRows(const MatrixView& matrix, std::size_t first, const float* HWY_RESTRICT bundle,
                        float* HWY_RESTRICT out) {
    const hn::CappedTag<float, bundleWidth> d;
    const float* values = matrix.values + first * matrix.rowPitch;
    for (std::size_t lane = 0; lane < bundleWidth; lane += hn::Lanes(d)) {
        std::array<decltype(hn::Zero(d)), Rows> sums;
        sums.fill(hn::Zero(d));
        for (std::size_t col = 0; col < matrix.cols; ++col) {
            const auto factors = hn::LoadU(d, bundle + col * bundleWidth + lane);
#pragma GCC unroll 8
            for (std::size_t row = 0; row < Rows; ++row) {
                const float value = values[row * matrix.rowPitch + col * matrix.colPitch];
                sums[row] = hn::MulAdd(hn::Set(d, value), factors, sums[row]);
            }
        }
#pragma GCC unroll 8
        for (std::size_t row = 0; row < Rows; ++row) {
            float* place = out + (first + row) * bundleWidth + lane;
            hn::StoreU(hn::Add(hn::LoadU(d, place), sums[row]), d, place);
        }
    }
}

void addEachProduct(const MatrixView matrix, const float* bundle, float* out) {
    constexpr std::size_t together = 8;
    std::size_t row = 0;
    for (; row + together <= matrix.rows; row += together) {
        addRows<together>(matrix, row, bundle, out);
    }
    for (; row < matrix.rows; ++row) {
        addRows<1>(matrix, row, bundle, out);
    }
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(addEachProduct);

void addProduct(const MatrixView& matrix, const float* bundle, float* out) {
    HWY_DYNAMIC_DISPATCH(addEachProduct)(matrix, bundle, out);
}

} // namespace ingot::kernels
#endif
