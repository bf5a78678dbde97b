#include "core/quant/band.h"

#include "core/kernels/shuffle.h"
#include "core/model/values.h"

#include <algorithm>

namespace ingot {
namespace {

constexpr std::size_t stripRuns = 64;

} // namespace

Band::Band(const Tensor& source, const Encoding& layout, std::size_t index, bool countsAllBlocks, Gauge* gauge)
    : layout_(layout), firstRow_(index * layout.bandRows),
      rows_(std::min(layout.bandRows, layout.batches * layout.rows - firstRow_)),
      width_(layout.scaleCols() * layout.blockCols), countsAllBlocks_(countsAllBlocks), values_(rows_ * width_) {
    load(source);
    if (gauge) {
        gauge->observe(values_.span());
    }
}

void Band::load(const Tensor& source) {
    const std::uint64_t cols = layout_.cols;
    if (layout_.transposed) {
        // In slabs that are still in cache when they are turned.
        constexpr std::uint64_t slabRows = 64;
        const Scratch<float> slab(slabRows * rows_);
        for (std::uint64_t first = 0; first < cols; first += slabRows) {
            const Rect rect{first, firstRow_, std::min(slabRows, cols - first), rows_};
            readValues(source, layout_.rows, rect, slab.span().first(rect.count()));
            kernels::transpose(slab.data(), rows_, rect.rows, rows_, &values_[first], width_);
        }
    } else {
        readValues(source, firstRow_ * cols, values_.span().first(rows_ * cols));
    }
    for (std::size_t row = rows_; width_ != cols && row-- > 0;) {
        if (!layout_.transposed) {
            std::copy_backward(&values_[row * cols], &values_[row * cols] + cols, &values_[row * width_] + cols);
        }
        std::fill_n(&values_[row * width_ + cols], width_ - cols, 0.0F);
    }
}

std::size_t Band::firstBlockOf(std::size_t row) const {
    const auto blockRowOf = [&](std::uint64_t stacked) {
        return (layout_.sharedScales ? 0 : stacked / layout_.rows * layout_.scaleRows()) +
               stacked % layout_.rows / layout_.blockRows;
    };
    return (blockRowOf(firstRow_ + row) - (countsAllBlocks_ ? 0 : blockRowOf(firstRow_))) * layout_.scaleCols();
}

template <typename Visit>
void Band::forEachStretch(const Visit& visit) const {
    const std::size_t step = layout_.blockRows == 1 && !layout_.sharedScales ? rows_ : 1;
    for (std::size_t row = 0; row < rows_; row += step) {
        visit(values_.span().subspan(row * width_, step * width_), firstBlockOf(row));
    }
}

void Band::extendRanges(Ranges& ranges) const {
    forEachStretch([&](std::span<float> values, std::size_t block) {
        kernels::extendRanges(values, layout_.blockCols, &ranges.low[block], &ranges.high[block]);
    });
}

void Band::addRunErrors(const Scales& candidate, const kernels::Levels& levels, std::span<float> errors) const {
    const std::size_t length = layout_.blockCols;
    for (std::size_t first = 0; first < errors.size(); first += stripRuns) {
        kernels::addColumnErrors(&(*runs_)[first * length], length, std::min(stripRuns, errors.size() - first),
                                 candidate.groups(1, first), levels, &errors[first]);
    }
}

void Band::addErrors(std::span<const Scales> candidates, const kernels::Levels& levels, std::span<float> errors) {
    const std::size_t length = layout_.blockCols;
    const std::size_t runCount = values_.size() / length;
    if (!runs_) {
        runs_.emplace(values_.size());
        for (std::size_t first = 0; first < runCount; first += stripRuns) {
            const std::size_t count = std::min(stripRuns, runCount - first);
            kernels::transpose(&values_[first * length], length, count, length, &(*runs_)[first * length], count);
        }
    }
    const std::size_t blocks = errors.size() / candidates.size();
    const std::size_t across = layout_.scaleCols();
    for (std::size_t trial = 0; trial < candidates.size(); ++trial) {
        const Scales& candidate = candidates[trial];
        const std::span<float> blockErrors = errors.subspan(trial * blocks, blocks);
        if (layout_.blockRows == 1 && !countsAllBlocks_) {
            addRunErrors(candidate, levels, blockErrors);
            continue;
        }
        // A block has several runs: give each its block's scale, and sum their errors in order.
        Scales ofRuns;
        for (std::size_t row = 0; row < rows_; ++row) {
            const kernels::Groups groups = candidate.groups(1, firstBlockOf(row));
            ofRuns.effective.insert(ofRuns.effective.end(), groups.scales, groups.scales + across);
            ofRuns.zeros.insert(ofRuns.zeros.end(), groups.zeros, groups.zeros + (groups.zeros ? across : 0));
        }
        std::vector<float> runErrors(runCount);
        addRunErrors(ofRuns, levels, runErrors);
        for (std::size_t row = 0; row < rows_; ++row) {
            float* sums = &blockErrors[firstBlockOf(row)];
            std::transform(sums, sums + across, &runErrors[row * across], sums, std::plus());
        }
    }
}

void Band::encode(const Scales& scales, const kernels::Levels& levels, std::span<std::byte> out) {
    forEachStretch([&](std::span<float> values, std::size_t block) {
        kernels::quantize(values, scales.groups(layout_.blockCols, block), levels);
    });
    layout_.codes.encode(values_.span(), width_, out);
}

} // namespace ingot
