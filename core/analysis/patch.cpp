#include "core/analysis/patch.h"

#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/kernels/peaks.h"
#include "core/model/storage.h"
#include "core/model/tiling.h"
#include "core/model/values.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

namespace ingot {
namespace {

using kernels::rankOf;

constexpr std::uint64_t pieceElements = 1 << 17;

float furthest(float a, float b) {
    return rankOf(b) > rankOf(a) ? b : a;
}

Rect overlap(const Rect& a, const Rect& b) {
    const auto row = std::max(a.row, b.row);
    const auto col = std::max(a.col, b.col);
    const auto endRow = std::max(row, std::min(a.row + a.rows, b.row + b.rows));
    const auto endCol = std::max(col, std::min(a.col + a.cols, b.col + b.cols));
    return {row, col, endRow - row, endCol - col};
}

Rect inTensor(const Slice& slice, Rect area) {
    area.row += slice.firstRow;
    return area;
}

/// Cuts an area of the tensor into pieces, and deals those out in runs, each for one thread.
std::vector<std::vector<Rect>> runsOf(const Slice& slice, const Rect& area) {
    const Tiling tiling(*slice.tensor, slice.after ? *slice.after : *slice.tensor);
    const std::uint64_t rows = std::max<std::uint64_t>(1, pieceElements / slice.cols);
    std::vector<std::vector<Rect>> runs;
    std::optional<std::uint64_t> lastRun;
    for (auto row = area.row / rows * rows; row < area.row + area.rows; row += rows) {
        for (auto col = area.col; col < area.col + area.cols; col += pieceElements) {
            const Rect piece = overlap({row, col, rows, pieceElements}, area);
            if (const auto run = (piece.row * slice.cols + col) / tiling.runSize();
                std::exchange(lastRun, run) != run) {
                runs.emplace_back();
            }
            runs.back().push_back(piece);
        }
    }
    return runs;
}

/// Pieces may share cells. Threads are mostly in different rows, so each takes only one of many locks.
using RowLocks = std::array<std::mutex, 64>;

/// Merges the values of `piece`, which is placed from the corner of the sampled area, into their cells.
void fold(const Sampling& sampling, const Rect& piece, std::span<const float> values, Patch& patch, RowLocks& locks) {
    const Scratch<std::uint32_t> ranks(piece.cols);
    for (std::uint64_t row = 0; row < piece.rows;) {
        const auto cellRow = (piece.row + row) / sampling.stepRows;
        const auto endRow = std::min(piece.rows, (cellRow + 1) * sampling.stepRows - piece.row);
        kernels::rankColumns(values.subspan(row * piece.cols, (endRow - row) * piece.cols), ranks.span());
        row = endRow;
        const std::scoped_lock lock(locks[cellRow % locks.size()]);
        auto cellCol = piece.col / sampling.stepCols;
        float* cells = &patch.cells[cellRow * sampling.cols()];
        for (std::uint64_t col = 0; col < piece.cols; ++cellCol) {
            const auto end = std::min(piece.cols, (cellCol + 1) * sampling.stepCols - piece.col);
            const auto rank = std::ranges::max(ranks.span().subspan(col, end - col));
            cells[cellCol] = furthest(cells[cellCol], kernels::valueOfRank(rank));
            col = end;
        }
    }
}

void findPeaks(Patch& patch) {
    const float* cell = patch.cells.data();
    for (float& rowPeak : patch.rowPeaks) {
        for (float& colPeak : patch.colPeaks) {
            if (const float magnitude = std::abs(*cell++); std::isfinite(magnitude)) {
                rowPeak = std::max(rowPeak, magnitude);
                colPeak = std::max(colPeak, magnitude);
            }
        }
        patch.peak = std::max(patch.peak, rowPeak);
    }
}

std::vector<Element> elementsOf(const Tensor& tensor, const Slice& slice, const Rect& area) {
    std::vector<double> values(area.count());
    readValues(tensor, slice.cols, inTensor(slice, area), values);
    std::vector<Element> elements;
    for (std::size_t i = 0; i < values.size(); ++i) {
        Job::current().throwIfCancelled();
        const auto index = slice.indexOf(area.row + i / area.cols, area.col + i % area.cols);
        elements.push_back({values[i], readBits(tensor, index)});
    }
    return elements;
}

} // namespace

bool Sampling::covers(const Sampling& other) const {
    return stepRows == other.stepRows && stepCols == other.stepCols &&
           overlap(area, other.area).count() == other.area.count();
}

std::vector<Patch> samplePatches(const Slice& slice, const Sampling& sampling) {
    std::vector<Patch> patches(slice.after ? 3 : 1, {.cells = std::vector<float>(sampling.rows() * sampling.cols()),
                                                     .rowPeaks = std::vector<float>(sampling.rows()),
                                                     .colPeaks = std::vector<float>(sampling.cols())});
    const Rect area = inTensor(slice, sampling.area);
    const std::vector<std::vector<Rect>> runs = runsOf(slice, area);
    RowLocks locks;
    Job::current().begin(area.count());
    const auto foldPiece = [&](const Rect& piece) {
        Job::current().throwIfCancelled();
        const Rect placed{piece.row - area.row, piece.col - area.col, piece.rows, piece.cols};
        const Scratch<float> before(piece.count());
        readValues(*slice.tensor, slice.cols, piece, before.span());
        fold(sampling, placed, before.span(), patches[0], locks);
        if (slice.after) {
            const Scratch<float> after(piece.count());
            readValues(*slice.after, slice.cols, piece, after.span());
            fold(sampling, placed, after.span(), patches[1], locks);
            kernels::turnIntoErrors(before.span(), after.span());
            fold(sampling, placed, after.span(), patches[2], locks);
        }
        Job::current().advance(piece.count());
    };
    parallelFor(runs.size(), [&](std::size_t run) { std::ranges::for_each(runs[run], foldPiece); });
    std::ranges::for_each(patches, findPeaks);
    return patches;
}

std::uint64_t findExtreme(const Slice& slice) {
    constexpr std::uint64_t cellsAcross = 256;
    const Slice all{slice.tensor, slice.after, 0, slice.tensor->count() / slice.cols, slice.cols};
    Rect area = all.whole();
    while (area.count() > 1) {
        const Sampling sampling{area, divideUp(area.rows, cellsAcross), divideUp(area.cols, cellsAcross)};
        const std::vector<float> cells = std::move(samplePatches(all, sampling).back().cells);
        const auto best = static_cast<std::uint64_t>(std::ranges::max_element(cells, {}, rankOf) - cells.begin());
        area = overlap(area,
                       {area.row + best / sampling.cols() * sampling.stepRows,
                        area.col + best % sampling.cols() * sampling.stepCols, sampling.stepRows, sampling.stepCols});
    }
    return all.indexOf(area.row, area.col);
}

std::vector<std::vector<Element>> readElements(const Slice& slice, const Rect& area) {
    std::vector<Element> before = elementsOf(*slice.tensor, slice, area);
    if (!slice.after) {
        return {before};
    }
    std::vector<Element> after = elementsOf(*slice.after, slice, area);
    std::vector<Element> error(before.size());
    std::ranges::transform(before, after, error.begin(), [](const Element& a, const Element& b) {
        return Element{kernels::errorOf(a.value, b.value)};
    });
    return {before, after, error};
}

std::vector<double> levelsAt(const Tensor& tensor, std::uint64_t index) {
    if (!tensor.quantized) {
        const std::span values = representableValues(tensor.dtype);
        return {values.begin(), values.end()};
    }
    return levelsOf(*tensor.quantized, index);
}

std::optional<Rect> scaleBlock(const Tensor& tensor, std::uint64_t cols) {
    if (!tensor.quantized) {
        return std::nullopt;
    }
    const StorageShape shape = shapeOf(*tensor.quantized);
    if (!shape.isRegular || cols != shape.cols) {
        return std::nullopt;
    }
    return Rect{0, 0, shape.blockRows, shape.blockCols};
}

} // namespace ingot
