#include "core/kernels/transpose.h"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

constexpr std::size_t side = hn::MaxLanes(Floats());

/// Dealing out a square's even and odd elements moves one bit of each element's index from the bottom to the top. After
/// as many deals as a column's number has bits, rows and columns have changed places. This is one row after some of
/// them; the compiler shares what the rows have in common.
template <std::size_t Row, std::size_t Dealt, typename LoadRow>
HWY_INLINE hn::Vec<Floats> rowAfterDeals(const LoadRow& loadRow) {
    if constexpr (Dealt == 1) {
        return loadRow(Row);
    } else {
        const auto a = rowAfterDeals<2 * Row % side, Dealt / 2>(loadRow);
        const auto b = rowAfterDeals<2 * Row % side + 1, Dealt / 2>(loadRow);
        return Row < side / 2 ? evenLanes(Floats(), a, b) : oddLanes(Floats(), a, b);
    }
}

template <typename... Rows>
HWY_INLINE void storeRows(float* out, std::size_t pitch, Rows... rows) {
    ((hn::StoreU(rows, Floats(), out), out += pitch), ...);
}

template <typename LoadRow, std::size_t... Row>
HWY_INLINE void transposeSquare(const LoadRow& loadRow, float* out, std::size_t pitch,
                                std::index_sequence<Row...> /*rows*/) {
    storeRows(out, pitch, rowAfterDeals<Row, side>(loadRow)...);
}

/// Turns `rows` rows from element `first` on into columns of `out`, whose rows are `pitch` apart.
template <typename Load>
HWY_FLATTEN void transposeRows(const Load load, std::size_t first, std::size_t rows, std::size_t cols, float* out,
                               std::size_t pitch) {
    const std::size_t wholeRows = rows / side * side;
    const std::size_t wholeCols = cols / side * side;
    for (std::size_t c = 0; c < wholeCols; c += side) {
        for (std::size_t r = 0; r < wholeRows; r += side) {
            transposeSquare([&](std::size_t i) HWY_ATTR { return load(Floats(), first + (r + i) * cols + c); },
                            out + c * pitch + r, pitch, std::make_index_sequence<side>());
        }
    }
    const hn::CappedTag<float, 1> one;
    for (std::size_t r = wholeCols == cols ? wholeRows : 0; r < rows; ++r) {
        for (std::size_t c = r < wholeRows ? wholeCols : 0; c < cols; ++c) {
            hn::StoreU(load(one, first + r * cols + c), one, out + c * pitch + r);
        }
    }
}

void transposeWords(const std::byte* in, std::size_t rows, std::size_t cols, std::byte* out) {
    const auto load = [=](auto d, std::size_t i)
                          HWY_ATTR { return hn::LoadU(d, reinterpret_cast<const float*>(in) + i); };
    // A few cache lines of each output row at a time.
    constexpr std::size_t step = 64;
    for (std::size_t r = 0; r < rows; r += step) {
        transposeRows(load, r * cols, std::min(step, rows - r), cols, reinterpret_cast<float*>(out) + r, rows);
    }
}

void stripRows(const FloatSpan values, std::size_t cols, float* out) {
    const std::size_t rows = values.size / cols;
    withLoader(values, [=](auto load) HWY_ATTR {
        for (std::size_t r = 0; r < rows; r += stripRuns) {
            const std::size_t width = std::min(stripRuns, rows - r);
            transposeRows(load, r * cols, width, cols, out + r * cols, width);
        }
    });
}

void stripColumns(const FloatSpan values, std::size_t cols, float* out) {
    const std::size_t rows = values.size / cols;
    withLoader(values, [=](auto load) HWY_ATTR {
        for (std::size_t c = 0; c < cols; c += stripRuns) {
            const std::size_t width = std::min(stripRuns, cols - c);
            for (std::size_t r = 0; r < rows; ++r) {
                forEachVector(0, width, [=](auto d, std::size_t i) HWY_ATTR {
                    hn::StoreU(load(d, r * cols + c + i), d, out + c * rows + r * width + i);
                });
            }
        }
    });
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(transposeWords);
HWY_EXPORT(stripRows);
HWY_EXPORT(stripColumns);

void transpose(const std::byte* in, std::size_t rows, std::size_t cols, std::byte* out) {
    HWY_DYNAMIC_DISPATCH(transposeWords)(in, rows, cols, out);
}

void stripsOfRows(FloatSpan values, std::size_t cols, float* out) {
    HWY_DYNAMIC_DISPATCH(stripRows)(values, cols, out);
}

void stripsOfColumns(FloatSpan values, std::size_t cols, float* out) {
    HWY_DYNAMIC_DISPATCH(stripColumns)(values, cols, out);
}

} // namespace ingot::kernels
#endif
