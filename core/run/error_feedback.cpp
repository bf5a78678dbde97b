#include "core/run/error_feedback.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/kernels/activations.h"
#include "core/run/rough_products.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

/// A few thousand tokens tell little of more columns than this, and the work grows with the cube.
constexpr std::size_t widestBlock = 2048;
/// Columns that are handled one by one, between matrix products.
constexpr std::size_t panel = 32;

/// What is added to each input's mean square: a share of the median one, and a share of its own.
constexpr float dampingOfMedian = 0.3F;
constexpr float dampingOfOwn = 0.12F;

/// Replaces the upper half of a matrix by R, where the matrix is R's transpose times R. No pivot goes below `least`.
void factorize(const Matrix& matrix, float least) {
    constexpr std::size_t strip = 256;
    for (std::size_t first = 0; first < matrix.rows; first += panel) {
        const std::size_t count = std::min(panel, matrix.rows - first);
        const MatrixView above = matrix.rowRange(0, first);
        parallelFor(first == 0 ? 0 : divideUp(matrix.cols - first, strip), [&](std::size_t index) {
            const std::size_t col = first + index * strip;
            const std::size_t cols = std::min(strip, matrix.cols - col);
            multiply(above.colRange(first, count), above.colRange(col, cols), Transposing::First,
                     matrix.rowRange(first, count).colRange(col, cols), -1, 1);
        });
        for (std::size_t row = first; row < first + count; ++row) {
            const std::span rest = matrix.row(row).subspan(row);
            for (std::size_t earlier = first; earlier < row; ++earlier) {
                kernels::addScaled(-matrix.row(earlier)[row], &matrix.row(earlier)[row], rest);
            }
            rest[0] = std::max(rest[0], least);
            kernels::scale(1 / std::sqrt(rest[0]), rest);
        }
    }
}

/// What roundToLevels() searches.
std::vector<float> boundsOf(std::span<const float> levels) {
    if (std::ranges::adjacent_find(levels, [](float a, float b) { return b - a != 1; }) == levels.end()) {
        return {};
    }
    std::vector<float> bounds(std::bit_ceil(levels.size()) - 1, std::numeric_limits<float>::infinity());
    for (std::size_t i = 0; i + 1 < levels.size(); ++i) {
        bounds[i] = std::midpoint(levels[i], levels[i + 1]);
    }
    return bounds;
}

} // namespace

ErrorFeedback::ErrorFeedback(const MatrixView& activations, std::vector<float> factors)
    : factors_(std::move(factors)), costs_(activations.cols) {
    const std::size_t size = divideUp(activations.cols, divideUp(activations.cols, widestBlock));
    for (std::size_t first = 0; first < activations.cols; first += size) {
        blocks_.push_back(makeBlock(activations, first, std::min(size, activations.cols - first)));
    }
}

void ErrorFeedback::setFactors(std::vector<float> factors) {
    for (const Block& block : blocks_) {
        std::vector<float> shrinking(block.cols.size());
        for (std::size_t at = 0; at < shrinking.size(); ++at) {
            shrinking[at] = factors_[block.cols[at]] / factors[block.cols[at]];
            costs_[block.cols[at]] *= shrinking[at] * shrinking[at];
        }
        forEachRow(shrinking.size(), [&](std::size_t row) {
            const std::span shares = block.shares.row(row).subspan(row);
            kernels::scaleEach(1 / shrinking[row], &shrinking[row], shares.data(), shares);
        });
    }
    factors_ = std::move(factors);
}

ErrorFeedback::Block ErrorFeedback::makeBlock(const MatrixView& activations, std::size_t first, std::size_t count) {
    const Matrix products = roughColumnProducts(activations.colRange(first, count));
    const auto tokens = static_cast<float>(activations.rows);
    const auto meanProduct = [&](std::size_t a, std::size_t b) {
        return products.row(std::min(a, b) - first)[std::max(a, b) - first] / (factors_[a] * factors_[b] * tokens);
    };
    Block block{std::vector<std::size_t>(count), Matrix::padded(count, count)};
    std::iota(block.cols.begin(), block.cols.end(), first);
    const auto energyOf = [&](std::size_t col) { return meanProduct(col, col); };
    if (!std::ranges::all_of(block.cols, [&](std::size_t col) { return std::isfinite(energyOf(col)); })) {
        fail("the model's activations are not finite, so it cannot be tuned; `ingot-cli check --values` finds a NaN "
             "among its weights");
    }
    std::ranges::stable_sort(block.cols, {}, energyOf);
    // The text is a sample, so inputs are taken to go together less than they did. A few huge ones must not drown the
    // rest.
    const float damping =
        std::max(dampingOfMedian * energyOf(block.cols[count / 2]), 1e-6F * energyOf(block.cols.back())) + 1e-20F;

    forEachRow(count, [&](std::size_t row) {
        for (std::size_t col = 0; col < count; ++col) {
            block.shares.row(row)[col] = col < row ? 0 : meanProduct(block.cols[row], block.cols[col]);
        }
        block.shares.row(row)[row] = block.shares.row(row)[row] * (1 + dampingOfOwn) + damping;
    });
    factorize(block.shares, damping);
    for (std::size_t row = 0; row < count; ++row) {
        const std::span rest = block.shares.row(row).subspan(row);
        costs_[block.cols[row]] = rest[0] * rest[0];
        kernels::scale(1 / rest[0], rest);
    }
    return block;
}

void ErrorFeedback::round(const MatrixView& weights, const RoundingGrid& grid, std::span<std::uint8_t> indexes) const {
    // Transposed, each column's rows fill vectors.
    const std::size_t rows = weights.rows;
    const Matrix columns = Matrix::transposeOf(weights);
    const std::size_t groups = grid.scales.size() / rows;
    const Matrix scales = Matrix::transposeOf({grid.scales.data(), rows, groups, groups});
    const Matrix offsets = Matrix::transposeOf({grid.offsets.data(), rows, groups, groups});
    const std::vector<float> bounds = boundsOf(grid.levels);
    const Matrix targets(panel, rows);
    const Scratch<std::int32_t> chosen(rows);
    const Scratch<float> values(rows);
    for (const Block& block : blocks_) {
        const std::size_t size = block.cols.size();
        const Matrix errors(size, rows);
        for (std::size_t end = size, first = 0; end > 0; end = first) {
            first = end - std::min(end, panel);
            for (std::size_t at = first; at < end; ++at) {
                std::ranges::copy(columns.row(block.cols[at]), targets.row(at - first).begin());
            }
            if (end < size) {
                multiply(block.shares.rowRange(first, end - first).colRange(end, size - end),
                         errors.rowRange(end, size - end), Transposing::Neither, targets.rowRange(0, end - first), 1,
                         1);
            }
            for (std::size_t at = end; at-- > first;) {
                const std::size_t col = block.cols[at];
                const std::span target = targets.row(at - first);
                for (std::size_t done = at + 1; done < end; ++done) {
                    kernels::addScaled(block.shares.row(at)[done], errors.row(done).data(), target);
                }
                kernels::roundToLevels(target, scales.row(col / grid.groupSize).data(),
                                       offsets.row(col / grid.groupSize).data(), grid.levels, bounds, chosen.data(),
                                       values.data());
                for (std::size_t row = 0; row < rows; ++row) {
                    errors.row(at)[row] = columns.row(col)[row] - values[row];
                    indexes[row * weights.cols + col] = static_cast<std::uint8_t>(chosen[row]);
                }
            }
        }
    }
}

} // namespace ingot
