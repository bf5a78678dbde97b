#include "core/quant/band.h"

#include "core/kernels/ranges.h"
#include "core/kernels/transpose.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

void addTo(float* sums, const float* terms, std::size_t count) {
    std::transform(sums, sums + count, terms, sums, std::plus());
}

} // namespace

Band::Band(const Tensor& source, const Encoding& layout, const Rect& rect, bool countsAllBlocks,
           const std::vector<float>* importance)
    : layout_(layout), rect_(rect), blocksAcross_(divideUp(rect.cols, layout.blockCols)),
      width_(blocksAcross_ * layout.blockCols), countsAllBlocks_(countsAllBlocks),
      values_(source, layout.cols, rect, width_), importance_(importance) {}

std::size_t Band::firstBlockOf(std::size_t row) const {
    const auto blockRowOf = [&](std::uint64_t stacked) {
        return (layout_.sharedScales ? 0 : stacked / layout_.rows * layout_.scaleRows()) +
               stacked % layout_.rows / layout_.blockRows;
    };
    return (blockRowOf(rect_.row + row) - (countsAllBlocks_ ? 0 : blockRowOf(rect_.row))) * blocksAcross_;
}

bool Band::isContiguous() const {
    return (layout_.blockRows == 1 && !layout_.sharedScales) || layout_.blockCount() == 1;
}

std::size_t Band::groupSize() const {
    return layout_.blockCount() == 1 ? rect_.rows * width_ : layout_.blockCols;
}

kernels::FloatSpan Band::rows(std::size_t first, std::size_t count) const {
    return values_.span().subspan(first * width_, count * width_);
}

void Band::extendRanges(Ranges& ranges, RangeObserver* observer) const {
    const std::size_t step = isContiguous() ? rect_.rows : 1;
    const std::size_t size = groupSize();
    for (std::size_t row = 0; row < rect_.rows; row += step) {
        const std::size_t block = firstBlockOf(row);
        kernels::extendRanges(rows(row, step), size, &ranges.low[block], &ranges.high[block]);
    }
    if (observer) {
        // The ranges say all that the values would, unless a NaN or an Inf hides the rest.
        const std::array ends{kernels::largestMagnitude(ranges.low), kernels::largestMagnitude(ranges.high)};
        observer->observe(std::isfinite(ends[0] + ends[1]) ? kernels::FloatSpan(ends) : values_.span());
    }
}

void Band::addErrors(std::span<const kernels::Groups> candidates, const kernels::Levels& levels,
                     std::span<float> errors) {
    if (layout_.blockCols == 1 && layout_.blockRows > 1) {
        addColumnErrors(candidates, levels, errors);
    } else {
        addRowErrors(candidates, levels, errors);
    }
}

void Band::addRowErrors(std::span<const kernels::Groups> candidates, const kernels::Levels& levels,
                        std::span<float> errors) {
    if (!strips_) {
        kernels::stripsOfRows(values_.span(), layout_.blockCols, strips_.emplace(rect_.rows * width_).data());
    }
    if (importance_ != nullptr && !weights_) {
        const Scratch<float> rows(rect_.rows * width_);
        std::ranges::fill(rows.span(), 0.0F);
        for (std::size_t row = 0; row < rect_.rows; ++row) {
            std::copy_n(&(*importance_)[rect_.col], rect_.cols, &rows[row * width_]);
        }
        kernels::stripsOfRows(rows.span(), layout_.blockCols, weights_.emplace(rows.size()).data());
    }
    const float* weights = weights_ ? weights_->data() : nullptr;
    if (layout_.blockRows == 1 && !countsAllBlocks_) {
        kernels::measureRuns(strips_->span(), layout_.blockCols, candidates, levels, errors.data(), weights);
        return;
    }

    // A block has several runs: give each its block's scale, and sum their errors in order.
    const std::size_t runs = rect_.rows * blocksAcross_;
    const std::size_t blocks = errors.size() / candidates.size();
    const Scratch<std::size_t> firstBlocks(rect_.rows);
    std::ranges::generate(firstBlocks.span(), [&, row = std::size_t{0}]() mutable { return firstBlockOf(row++); });
    const Scratch<float> scales(runs);
    const Scratch<float> zeros(runs);
    const Scratch<float> runErrors(runs);
    for (std::size_t trial = 0; trial < candidates.size(); ++trial) {
        const kernels::Groups& candidate = candidates[trial];
        for (std::size_t row = 0; row < rect_.rows; ++row) {
            const kernels::Groups ofRow = candidate.from(firstBlocks[row]);
            std::copy_n(ofRow.scales, blocksAcross_, &scales[row * blocksAcross_]);
            std::copy_n(ofRow.zeros, ofRow.zeros ? blocksAcross_ : 0, &zeros[row * blocksAcross_]);
        }
        const kernels::Groups ofRuns{1, scales.data(), candidate.zeros ? zeros.data() : nullptr};
        kernels::measureRuns(strips_->span(), layout_.blockCols, {&ofRuns, 1}, levels, runErrors.data(), weights);
        for (std::size_t row = 0; row < rect_.rows; ++row) {
            addTo(&errors[trial * blocks + firstBlocks[row]], &runErrors[row * blocksAcross_], blocksAcross_);
        }
    }
}

void Band::addColumnErrors(std::span<const kernels::Groups> candidates, const kernels::Levels& levels,
                           std::span<float> errors) {
    const bool hasStrips = strips_.has_value();
    const std::span strips = (hasStrips ? *strips_ : strips_.emplace(rect_.rows * width_)).span();
    const std::size_t blocks = errors.size() / candidates.size();
    const Scratch<float> runErrors(candidates.size() * width_);
    std::vector<kernels::Groups> ofRuns(candidates.size());
    for (std::size_t row = 0, length = 0; row < rect_.rows; row += length) {
        const std::uint64_t inMatrix = (rect_.row + row) % layout_.rows;
        length =
            std::min({layout_.blockRows - inMatrix % layout_.blockRows, layout_.rows - inMatrix, rect_.rows - row});
        const std::span ofBlockRow = strips.subspan(row * width_, length * width_);
        if (!hasStrips) {
            kernels::stripsOfColumns(rows(row, length), width_, ofBlockRow.data());
        }
        const std::size_t block = firstBlockOf(row);
        std::ranges::transform(candidates, ofRuns.begin(), [&](const kernels::Groups& all) { return all.from(block); });
        kernels::measureRuns(ofBlockRow, length, ofRuns, levels, runErrors.data());
        for (std::size_t trial = 0; trial < candidates.size(); ++trial) {
            addTo(&errors[trial * blocks + block], &runErrors[trial * width_], width_);
        }
    }
}

void Band::encode(const Scales& scales, const kernels::Levels& levels, std::byte* out, std::size_t pitch,
                  std::size_t cols) const {
    const std::size_t step = isContiguous() && pitch == width_ ? rect_.rows : 1;
    const std::size_t size = groupSize();
    for (std::size_t row = 0; row < rect_.rows; row += step) {
        kernels::quantize(values_.span().subspan(row * width_, step * std::min(width_, cols)),
                          scales.groups().from(firstBlockOf(row), size), levels, layout_.codes.bias, out + row * pitch);
    }
}

} // namespace ingot
