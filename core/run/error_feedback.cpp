#include "core/run/error_feedback.h"

#include "core/io/error.h"
#include "core/io/scratch.h"
#include "core/kernels/activations.h"
#include "core/kernels/transpose.h"
#include "core/run/rough_products.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

/// A few thousand tokens tell little of more columns than this, and the work grows with the cube.
constexpr std::size_t widestBlock = 2048;

/// The text is a sample, so inputs are taken to go together less than they did: each one's mean square gains a share of
/// the median one and of its own. The shares grow with the columns for each token, and no text is like all others.
constexpr float doubtOfAnyText = 0.15F;
constexpr float dampingOfMedian = 3;
constexpr float mostOfMedian = 2;
constexpr float dampingOfOwn = 0.8F;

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

/// The columns by rising energy, with those of a run side by side.
std::vector<std::size_t> orderOf(std::span<const float> energies, std::size_t runSize) {
    std::vector<double> ofRuns(divideUp(energies.size(), runSize));
    for (std::size_t col = 0; col < energies.size(); ++col) {
        ofRuns[col / runSize] += energies[col];
    }
    std::vector<std::size_t> order(energies.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, {}, [&](std::size_t col) { return std::tuple(ofRuns[col / runSize], col / runSize, energies[col]); });
    return order;
}

} // namespace

ErrorFeedback::ErrorFeedback(const MatrixView& activations, std::vector<float> factors, const Options& options)
    : runSize_(options.runSize), factors_(std::move(factors)) {
    const std::size_t size = roundUp(divideUp(activations.cols, divideUp(activations.cols, widestBlock)),
                                     std::max<std::size_t>(runSize_, 1));
    for (std::size_t first = 0; first < activations.cols; first += size) {
        blocks_.push_back(makeBlock(activations, first, std::min(size, activations.cols - first), options));
    }
}

void ErrorFeedback::setFactors(std::vector<float> factors) {
    for (Block& block : blocks_) {
        std::vector<float> divisors(block.cols.size());
        std::ranges::transform(block.cols, divisors.begin(),
                               [&](std::size_t col) { return factors_[col] / factors[col]; });
        block.shares.shrink(divisors);
    }
    factors_ = std::move(factors);
}

std::vector<float> ErrorFeedback::costs() const {
    std::vector<float> costs(factors_.size());
    for (const Block& block : blocks_) {
        for (std::size_t at = 0; at < block.cols.size(); ++at) {
            costs[block.cols[at]] = block.shares.cost(at, at);
        }
    }
    return costs;
}

ErrorFeedback::Block ErrorFeedback::makeBlock(const MatrixView& activations, std::size_t first, std::size_t count,
                                              const Options& options) const {
    const Matrix products = roughColumnProducts(activations.colRange(first, count));
    const auto tokens = static_cast<float>(activations.rows);
    const auto meanProduct = [&](std::size_t a, std::size_t b) {
        return products.row(std::min(a, b))[std::max(a, b)] / (factors_[first + a] * factors_[first + b] * tokens);
    };
    std::vector<float> energies(count);
    for (std::size_t col = 0; col < count; ++col) {
        energies[col] = meanProduct(col, col);
    }
    if (!std::ranges::all_of(energies, [](float energy) { return std::isfinite(energy); })) {
        fail("the model's activations are not finite, so it cannot be tuned; `ingot-cli check --values` finds a NaN "
             "among its weights");
    }
    if (options.weighty) {
        const MatrixView weighty = options.weighty->colRange(first, count);
        multiply(weighty, weighty, Transposing::First, products, options.weight, 1);
    }

    const float doubt = static_cast<float>(count) / tokens + doubtOfAnyText;
    std::vector<float> sorted = energies;
    std::ranges::sort(sorted);
    // The median, since a few huge inputs must not drown the rest.
    const float damping =
        std::max(std::min(dampingOfMedian * doubt, mostOfMedian) * sorted[count / 2], 1e-6F * sorted.back()) + 1e-20F;

    std::vector<std::size_t> order = orderOf(energies, std::max<std::size_t>(runSize_, 1));
    Matrix curvature = Matrix::padded(count, count);
    forEachRow(count, [&](std::size_t row) {
        for (std::size_t col = 0; col < count; ++col) {
            curvature.row(row)[col] = col < row ? 0 : meanProduct(order[row], order[col]);
        }
        curvature.row(row)[row] += dampingOfOwn * doubt * energies[order[row]] + damping;
    });
    std::ranges::for_each(order, [&](std::size_t& col) { col += first; });
    return {std::move(order), {std::move(curvature), damping}};
}

Matrix ErrorFeedback::round(const MatrixView& weights, const ChooseGrid& choose,
                            std::span<std::int32_t> indexes) const {
    // Transposed, each column's rows fill vectors.
    const std::size_t rows = weights.rows;
    const Matrix columns = Matrix::transposeOf(weights);
    const Scratch<std::int32_t> chosen(indexes.size());
    const Scratch<float> values(rows);
    for (const Block& block : blocks_) {
        const std::size_t size = block.cols.size();
        const std::size_t run = runSize_ == 0 ? size : runSize_;
        const Matrix errors(size, rows);
        const Matrix targets(run, rows);
        const Matrix inPlace(run, rows);
        for (std::size_t end = size; end > 0; end -= run) {
            const std::size_t first = end - run;
            const std::span cols = std::span(block.cols).subspan(first, run);
            const std::size_t firstCol = std::ranges::min(cols);
            for (std::size_t at = 0; at < run; ++at) {
                std::ranges::copy(columns.row(cols[at]), targets.row(at).begin());
            }
            block.shares.addLater(targets, first, errors);
            for (std::size_t at = 0; at < run; ++at) {
                std::ranges::copy(targets.row(at), inPlace.row(cols[at] - firstCol).begin());
            }

            const RoundingGrid grid = choose(firstCol, Matrix::transposeOf(inPlace));
            const std::size_t groups = grid.scales.size() / rows;
            const Matrix scales = Matrix::transposeOf({grid.scales.data(), rows, groups, groups});
            const Matrix offsets = Matrix::transposeOf({grid.offsets.data(), rows, groups, groups});
            const std::vector<float> bounds = boundsOf(grid.levels);
            block.shares.feed(targets, first, errors, [&](std::size_t at, std::span<const float> target) {
                const std::size_t col = block.cols[at];
                const std::size_t group = (col - grid.firstCol) / grid.groupSize;
                kernels::roundToLevels(target, scales.row(group).data(), offsets.row(group).data(), grid.levels, bounds,
                                       &chosen[col * rows], values.data());
                std::ranges::transform(columns.row(col), values.span(), errors.row(at).begin(), std::minus());
                std::ranges::copy(values.span(), columns.row(col).begin());
            });
        }
    }
    kernels::transpose(reinterpret_cast<const std::byte*>(chosen.data()), weights.cols, rows,
                       std::as_writable_bytes(indexes).data());
    return Matrix::transposeOf(columns);
}

Matrix ErrorFeedback::sampleErrors(std::size_t count) const {
    Matrix samples(factors_.size(), count);
    fillWithRandomSigns(samples);
    for (const Block& block : blocks_) {
        const Matrix errors(block.cols.size(), count);
        block.shares.feed(Matrix::zeros(errors.rows, count), 0, errors,
                          [&](std::size_t at, std::span<const float> target) {
                              const std::size_t col = block.cols[at];
                              for (std::size_t i = 0; i < count; ++i) {
                                  errors.row(at)[i] = samples.row(col)[i] - target[i];
                                  samples.row(col)[i] = errors.row(at)[i] / factors_[col];
                              }
                          });
    }
    return samples;
}

} // namespace ingot
