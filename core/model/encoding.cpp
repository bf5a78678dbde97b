#include "core/model/encoding.h"

#include "core/io/error.h"
#include "core/io/scratch.h"
#include "core/kernels/elements.h"
#include "core/kernels/groups.h"
#include "core/kernels/rotation.h"
#include "core/model/tensor.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

std::uint64_t product(std::span<const std::uint64_t> dimensions) {
    return std::reduce(dimensions.begin(), dimensions.end(), std::uint64_t{1}, std::multiplies());
}

float readScalar(const Grid& grid) {
    float number = 0;
    grid.read({0, 0, 1, 1}, {&number, 1});
    return number;
}

/// The blocks that positions `first` to `first + count` fall in, as the first and a count.
std::pair<std::uint64_t, std::uint64_t> blocksOf(std::uint64_t first, std::uint64_t count, std::uint64_t blockSize) {
    return {first / blockSize, (first + count - 1) / blockSize - first / blockSize + 1};
}

/// Reads the scales and zero points that a rectangle needs, and calls visit(offset, count, groups) for runs of it.
template <typename Visit>
void forEachRunOfBlocks(const Encoding& e, std::uint64_t batch, const Rect& rect, const Visit& visit) {
    const auto [firstRow, rows] = blocksOf(rect.row, rect.rows, e.blockRows);
    const auto [firstCol, cols] =
        e.blockOfCol.empty() ? blocksOf(rect.col, rect.cols, e.blockCols) : std::pair(std::uint64_t{0}, e.scaleCols());
    const Rect blocks{(e.sharedScales ? 0 : batch * e.scaleRows()) + firstRow, firstCol, rows, cols};

    const Scratch<float> scales(blocks.count());
    const Scratch<float> zeros(e.zeros ? blocks.count() : 0);
    e.scales.read(blocks, scales.span());
    if (e.zeros) {
        e.zeros->read(blocks, zeros.span());
    }
    if (e.divisor) {
        kernels::divide(scales.span(), readScalar(*e.divisor));
    }

    const kernels::Groups all{1, scales.data(), e.zeros ? zeros.data() : nullptr};
    const auto firstBlockOf = [&](std::uint64_t row) { return (row / e.blockRows - firstRow) * cols; };
    if (!e.blockOfCol.empty()) {
        const Scratch<float> scaleOfCol(rect.cols);
        const Scratch<float> zeroOfCol(rect.cols);
        for (std::uint64_t r = 0; r < rect.rows; ++r) {
            const std::uint64_t block = firstBlockOf(rect.row + r);
            kernels::lookUp(scales.span().subspan(block, cols), &e.blockOfCol[rect.col], scaleOfCol.span());
            if (e.zeros) {
                kernels::lookUp(zeros.span().subspan(block, cols), &e.blockOfCol[rect.col], zeroOfCol.span());
            }
            visit(r * rect.cols, rect.cols,
                  kernels::Groups{1, scaleOfCol.data(), e.zeros ? zeroOfCol.data() : nullptr});
        }
        return;
    }

    const std::uint64_t head = std::min(rect.cols, roundUp(rect.col, e.blockCols) - rect.col);
    if (e.blockRows == 1 && head == 0 && rect.cols % e.blockCols == 0) {
        visit(0, rect.count(), all.from(0, e.blockCols));
        return;
    }
    for (std::uint64_t r = 0; r < rect.rows; ++r) {
        const std::uint64_t block = firstBlockOf(rect.row + r);
        if (head > 0) {
            visit(r * rect.cols, head, all.from(block, head));
        }
        if (head < rect.cols) {
            visit(r * rect.cols + head, rect.cols - head, all.from(block + (head > 0 ? 1 : 0), e.blockCols));
        }
    }
}

/// The same where rows may name their blocks: each then stands in for the first row of its block.
template <typename Visit>
void forEachRun(const Encoding& e, std::uint64_t batch, const Rect& rect, const Visit& visit) {
    if (e.blockOfRow.empty()) {
        forEachRunOfBlocks(e, batch, rect, visit);
        return;
    }
    for (std::uint64_t r = 0; r < rect.rows; ++r) {
        forEachRunOfBlocks(e, batch, {e.blockOfRow[rect.row + r] * e.blockRows, rect.col, 1, rect.cols},
                           [&](std::size_t offset, std::size_t count, const kernels::Groups& groups) {
                               visit(r * rect.cols + offset, count, groups);
                           });
    }
}

/// The numbers that a grid of at most 8 bits can hold, ascending.
std::vector<double> numbersOf(const Grid& grid) {
    if (!grid.table.empty()) {
        std::vector<double> numbers(grid.table.begin(), grid.table.end());
        std::ranges::sort(numbers);
        return numbers;
    }
    const std::span stored = representableValues(grid.oddBits != 0 ? DType::U8 : grid.dtype);
    std::vector<double> numbers(std::min(stored.size(), std::size_t{1} << std::min(grid.bits(), 16)));
    std::ranges::transform(stored.first(numbers.size()), numbers.begin(),
                           [&](double number) { return number + grid.bias; });
    return numbers;
}

void validateGrid(const Grid& grid, std::string_view what, std::uint64_t rows, std::uint64_t cols) {
    if (grid.nested) {
        grid.nested->validate();
        if (grid.nested->rows < rows || grid.nested->cols < cols) {
            fail("it has too few {}", what);
        }
        return;
    }
    const bool tableFits =
        grid.table.empty() || (grid.bits() <= 8 && grid.table.size() >= std::size_t{1} << grid.bits());
    const bool packingFits = grid.packing == Packing::LowFirst || grid.bits() == 4 ||
                             (grid.packing == Packing::DownWords && grid.bits() <= 8);
    if (!hasValues(grid.dtype) || !tableFits || !packingFits) {
        fail("its {} cannot be of type {}", what, nameOf(grid.dtype));
    }
    if (grid.pitch < cols || !checkedCount(std::array{rows, grid.pitch}) || grid.bytes.size() < grid.sizeOf(rows)) {
        fail("its {} take {} bytes, too few for {} rows of {}", what, grid.bytes.size(), rows, cols);
    }
}

void forgetIfRegular(std::vector<std::uint32_t>& named, std::uint64_t positions, std::uint64_t blockSize) {
    if (named.size() == positions && std::ranges::all_of(named, [&, i = std::uint64_t{0}](std::uint32_t block) mutable {
            return block == i++ / blockSize;
        })) {
        named = {};
    }
}

void validateBlocks(std::span<const std::uint32_t> named, std::uint64_t positions, std::uint64_t blocks) {
    if (!named.empty() && (named.size() != positions || std::ranges::max(named) >= blocks)) {
        fail("its group index does not fit its {} groups", blocks);
    }
}

} // namespace

void Encoding::scaleAlong(std::span<const std::uint64_t> shape, std::size_t axis, std::uint64_t blockSize) {
    const std::uint64_t outer = product(shape.first(axis));
    const std::uint64_t inner = product(shape.subspan(axis + 1));
    const bool isLast = inner == 1;
    batches = isLast ? 1 : outer;
    rows = isLast ? outer : shape[axis];
    cols = isLast ? shape[axis] : inner;
    sharedScales = blockSize == 0 && batches > 1;
    if (blockSize == 0) {
        blockRows = isLast ? std::max<std::uint64_t>(rows, 1) : 1;
        blockCols = isLast ? 1 : std::max<std::uint64_t>(cols, 1);
    } else {
        blockRows = isLast ? 1 : blockSize;
        blockCols = isLast ? blockSize : 1;
    }
}

void Encoding::scaleWhole(std::span<const std::uint64_t> shape) {
    batches = 1;
    rows = shape.empty() ? 1 : shape.front();
    cols = shape.empty() ? 1 : product(shape.subspan(1));
    blockRows = std::max<std::uint64_t>(rows, 1);
    blockCols = std::max<std::uint64_t>(cols, 1);
}

void Encoding::complete() {
    const auto unpadded = [](Grid* grid, std::uint64_t pitch) {
        if (grid && grid->pitch == 0) {
            grid->pitch = pitch;
        }
    };
    if (blockRows == 0 || blockCols == 0) {
        fail("its block size is zero");
    }
    unpadded(&codes, cols);
    unpadded(&scales, scaleCols());
    unpadded(zeros ? &*zeros : nullptr, scaleCols());
    unpadded(divisor ? &*divisor : nullptr, 1);
    forgetIfRegular(blockOfRow, rows, blockRows);
    forgetIfRegular(blockOfCol, cols, blockCols);
}

void Encoding::validate() const {
    if (!checkedCount(Shape{blockRows, 1}) || !checkedCount(Shape{blockCols, 1}) || blockRows == 0 || blockCols == 0 ||
        !checkedCount(std::array{batches, rows, cols})) {
        fail("its shape or block size is impossible");
    }
    validateGrid(codes, "codes", batches * rows, cols);
    validateGrid(scales, "scales", stackedScaleRows(), scaleCols());
    if (zeros) {
        validateGrid(*zeros, "zero points", stackedScaleRows(), scaleCols());
    }
    if (divisor) {
        validateGrid(*divisor, "global scales", 1, 1);
    }
    validateBlocks(blockOfRow, rows, scaleRows());
    validateBlocks(blockOfCol, cols, scaleCols());
}

void Encoding::decode(std::uint64_t batch, const Rect& rect, std::span<float> out) const {
    if (out.empty()) {
        return;
    }
    if (rotation != 0 && (rect.col % rotation != 0 || rect.cols % rotation != 0)) {
        const std::uint64_t skipped = rect.col % rotation;
        const Rect runs{rect.row, rect.col - skipped, 1, roundUp(skipped + rect.cols, rotation)};
        const Scratch<float> whole(runs.cols);
        for (std::uint64_t row = 0; row < rect.rows; ++row) {
            decode(batch, {runs.row + row, runs.col, 1, runs.cols}, whole.span());
            std::copy_n(&whole[skipped], rect.cols, &out[row * rect.cols]);
        }
        return;
    }
    codes.read({batch * rows + rect.row, rect.col, rect.rows, rect.cols}, out);
    forEachRun(*this, batch, rect, [&](std::size_t offset, std::size_t count, const kernels::Groups& groups) {
        kernels::dequantize(out.subspan(offset, count), groups);
    });
    if (rotation != 0) {
        kernels::rotate(out, rotation);
    }
}

std::uint64_t Encoding::countClipped(std::uint64_t batch, const Rect& rect, kernels::FloatSpan values) const {
    const std::vector<double> numbers = codes.bits() <= 8 ? numbersOf(codes) : std::vector<double>();
    if (values.size == 0 || numbers.size() < 2 || rotation != 0) {
        return 0;
    }
    const double halfStep = (numbers.back() - numbers[numbers.size() - 2]) / 2;
    const auto low = static_cast<float>(numbers.front() - halfStep);
    const auto high = static_cast<float>(numbers.back() + halfStep);
    std::uint64_t clipped = 0;
    forEachRun(*this, batch, rect, [&](std::size_t offset, std::size_t count, const kernels::Groups& groups) {
        clipped += kernels::countOutside(values.subspan(offset, count), groups, low, high);
    });
    return clipped;
}

std::vector<double> Encoding::levels(std::uint64_t batch, std::uint64_t row, std::uint64_t col) const {
    if (rotation != 0) {
        return {}; // Each value is a sum over many codes.
    }
    const std::vector<double> numbers = numbersOf(codes);
    std::vector<float> values(numbers.begin(), numbers.end());
    forEachRun(*this, batch, {row, col, 1, 1},
               [&](std::size_t /*offset*/, std::size_t /*count*/, kernels::Groups groups) {
                   groups.size = values.size();
                   kernels::dequantize(values, groups);
               });
    if (!values.empty() && values.front() > values.back()) {
        std::ranges::reverse(values);
    }
    return {values.begin(), values.end()};
}

} // namespace ingot
