#include "core/run/error_shares.h"

#include "core/io/job.h"
#include "core/kernels/activations.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// Values that are handled one by one, between matrix products.
constexpr std::size_t panel = 32;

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

} // namespace

ErrorShares::ErrorShares(Matrix curvature, float damping) : shares_(std::move(curvature)), costs_(shares_.rows) {
    factorize(shares_, damping);
    for (std::size_t row = 0; row < size(); ++row) {
        const std::span rest = shares_.row(row).subspan(row);
        costs_[row] = rest[0] * rest[0];
        kernels::scale(1 / rest[0], rest);
    }
}

float ErrorShares::cost(std::size_t at, std::size_t firstRounded) const {
    float sum = costs_[at];
    for (std::size_t row = firstRounded; row < at; ++row) {
        sum += costs_[row] * shares_.row(row)[at] * shares_.row(row)[at];
    }
    return sum;
}

void ErrorShares::shrink(std::span<const float> divisors) {
    forEachRow(size(), [&](std::size_t row) {
        const std::span shares = shares_.row(row).subspan(row);
        kernels::scaleEach(1 / divisors[row], &divisors[row], shares.data(), shares);
        costs_[row] *= divisors[row] * divisors[row];
    });
}

void ErrorShares::addLater(const MatrixView& targets, std::size_t first, const MatrixView& errors) const {
    if (const std::size_t from = first + targets.rows; from < errors.rows) {
        multiply(shares_.rowRange(first, targets.rows).colRange(from, errors.rows - from),
                 errors.rowRange(from, errors.rows - from), Transposing::Neither, targets, 1, 1);
    }
}

void ErrorShares::feed(const MatrixView& targets, std::size_t first, const MatrixView& errors,
                       const std::function<void(std::size_t, std::span<const float>)>& settle) const {
    const std::size_t last = first + targets.rows;
    for (std::size_t end = last, begin = 0; end > first; end = begin) {
        begin = end - std::min(end - first, panel);
        addLater(targets.rowRange(begin - first, end - begin), begin, errors.rowRange(0, last));
        for (std::size_t at = end; at-- > begin;) {
            const std::span target = targets.row(at - first);
            for (std::size_t done = at + 1; done < end; ++done) {
                kernels::addScaled(shares_.row(at)[done], errors.row(done).data(), target);
            }
            settle(at, target);
        }
    }
}

} // namespace ingot
