#include "core/kernels/low_rank.h"

#include "core/kernels/transpose.h"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/low_rank.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

/// Each row has a sum in a register, and they share every load from the strip.
template <std::size_t... Row>
HWY_INLINE void addToRows(const float* HWY_RESTRICT left, const float* HWY_RESTRICT right, std::size_t rank,
                          std::size_t cols, float scale, float* HWY_RESTRICT out,
                          std::index_sequence<Row...> /*rows*/) {
    for (std::size_t first = 0; first < cols; first += stripRuns) {
        const std::size_t width = std::min(stripRuns, cols - first);
        const float* strip = right + first * rank;
        forEachVector(0, width, [=](auto d, std::size_t i) HWY_ATTR {
            std::array sums{(void(Row), hn::Zero(d))...};
            for (std::size_t k = 0; k < rank; ++k) {
                const auto values = hn::LoadU(d, strip + k * width + i);
                ((sums[Row] = hn::Add(sums[Row], hn::Mul(hn::Set(d, left[Row * rank + k]), values))), ...);
            }
            float* place = out + first + i;
            (hn::StoreU(hn::Add(hn::LoadU(d, place + Row * cols), hn::Mul(sums[Row], hn::Set(d, scale))), d,
                        place + Row * cols),
             ...);
        });
    }
}

void addProductToRows(const float* left, const float* right, std::size_t rows, std::size_t rank, std::size_t cols,
                      float scale, float* out) {
    constexpr std::size_t together = 8;
    std::size_t row = 0;
    for (; row + together <= rows; row += together) {
        addToRows(left + row * rank, right, rank, cols, scale, out + row * cols, std::make_index_sequence<together>());
    }
    for (; row < rows; ++row) {
        addToRows(left + row * rank, right, rank, cols, scale, out + row * cols, std::make_index_sequence<1>());
    }
}

// A plain loop, which the compiler vectorizes once for each target.
void addEachSquare(const float* HWY_RESTRICT values, std::size_t count, double* HWY_RESTRICT sums, std::size_t width) {
    for (std::size_t first = 0; first < count; first += width) {
        const std::size_t size = std::min(width, count - first);
        for (std::size_t i = 0; i < size; ++i) {
            sums[i] += static_cast<double>(values[first + i]) * values[first + i];
        }
    }
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(addProductToRows);
HWY_EXPORT(addEachSquare);

void addProduct(std::span<const float> left, std::span<const float> right, std::size_t rank, float scale,
                std::span<float> out) {
    HWY_DYNAMIC_DISPATCH(addProductToRows)
    (left.data(), right.data(), left.size() / rank, rank, right.size() / rank, scale, out.data());
}

void addSquares(std::span<const float> values, std::span<double> sums) {
    HWY_DYNAMIC_DISPATCH(addEachSquare)(values.data(), values.size(), sums.data(), sums.size());
}

} // namespace ingot::kernels
#endif
