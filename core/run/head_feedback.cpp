#include "core/run/head_feedback.h"

#include "core/io/job.h"
#include "core/run/error_shares.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

/// Rows that are rounded together cannot make up for one another, but fill the vectors.
std::size_t rowsAtOnce(std::size_t headSize) {
    return divideUp(headSize, 16);
}

/// From the gradient of the heads as attention reads them, which it changes.
Matrix curvaturesFrom(const Attention& attention, const Norm& norm, const Matrix& gradient) {
    const std::size_t size = attention.headSize;
    rotate(attention, gradient, true);
    forEachRow(gradient.rows, [&](std::size_t token) {
        for (std::size_t col = 0; !norm.gains.empty() && col < gradient.cols; col += norm.gains.size()) {
            const std::span part = gradient.row(token).subspan(col, norm.gains.size());
            kernels::scaleEach(1, norm.gains.data(), part.data(), part);
        }
        // The columns see to a window's first token, which would drown the others.
        kernels::scale(token % windowSize == 0 ? 0 : 1, gradient.row(token));
    });
    Matrix curvatures(gradient.cols, size);
    parallelFor(gradient.cols / size, [&](std::size_t head) {
        const MatrixView ofHead = gradient.colRange(head * size, size);
        multiply(ofHead, ofHead, Transposing::First, curvatures.rowRange(head * size, size));
    });
    return curvatures;
}

struct Head {
    std::vector<std::size_t> rows; ///< The last is rounded first.
    ErrorShares shares;
    std::vector<float> plainCosts; ///< Without feedback, and in the same order.
};

Head headAt(std::size_t first, const MatrixView& curvatures, const MatrixView& weights) {
    const std::size_t size = curvatures.cols;
    const MatrixView ofHead = curvatures.rowRange(first, size);
    // A row's rounding errors are in proportion to its size.
    std::vector<float> squares(size);
    std::vector<float> harms(size);
    for (std::size_t i = 0; i < size; ++i) {
        squares[i] = kernels::dot(weights.row(first + i), weights.row(first + i).data()) + 1e-20F;
        harms[i] = ofHead.row(i)[i] * squares[i];
    }
    const float meanHarm = std::reduce(harms.begin(), harms.end()) / static_cast<float>(size);
    const bool isKnown = std::isnormal(meanHarm);
    std::vector<std::size_t> rows(size);
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::stable_sort(rows, {}, [&](std::size_t i) { return isKnown ? harms[i] : 0; });

    constexpr float dampingOfOwn = 0.1F;
    constexpr float dampingOfMean = 0.04F;
    Matrix curvature = Matrix::zeros(size, size);
    std::vector<float> plainCosts(size);
    float least = HUGE_VALF;
    for (std::size_t at = 0; at < size; ++at) {
        const std::size_t i = rows[at];
        for (std::size_t other = at; isKnown && other < size; ++other) {
            curvature.row(at)[other] = ofHead.row(i)[rows[other]] / meanHarm;
        }
        const float damping = (isKnown ? dampingOfMean / squares[i] : 1) + dampingOfOwn * curvature.row(at)[at];
        plainCosts[at] = curvature.row(at)[at] += damping;
        least = std::min(least, damping);
        rows[at] += first;
    }
    return {std::move(rows), {std::move(curvature), least}, std::move(plainCosts)};
}

} // namespace

HeadCurvatures curvaturesOf(const Attention& attention, const AttentionInputs& inputs) {
    const std::size_t tokens = std::min(inputs.queries.rows, 3 * windowSize);
    const auto sampleOf = [&](const Matrix& all) { return Matrix::copyOf(all.rowRange(0, tokens)); };
    const Matrix changes(tokens, inputs.queries.cols);
    fillWithRandomSigns(changes);
    const AttentionInputs gradients =
        attendBackward(attention, {sampleOf(inputs.queries), sampleOf(inputs.keys), sampleOf(inputs.values)}, changes);
    const bool ownsKeys = attention.key.tensor != nullptr && attention.value.tensor != nullptr && !attention.lendsKeys;
    return {attention.isGated ? Matrix() : curvaturesFrom(attention, attention.queryNorm, gradients.queries),
            ownsKeys ? curvaturesFrom(attention, attention.keyNorm, gradients.keys) : Matrix()};
}

void roundHeads(const MatrixView& curvatures, const MatrixView& weights, const RoundRows& round) {
    const std::size_t size = curvatures.cols;
    std::vector<Head> heads;
    for (std::size_t first = 0; first < weights.rows; first += size) {
        heads.push_back(headAt(first, curvatures, weights));
    }
    const Matrix errors(weights.rows, weights.cols); // Each head's are in its own order.
    for (std::size_t end = size, first = 0; end > 0; end = first) {
        first = end - std::min(end, rowsAtOnce(size));
        const std::size_t count = end - first;
        std::vector<std::size_t> rows;
        const Matrix targets(heads.size() * count, weights.cols);
        const auto noteError = [&](std::size_t head, std::size_t at, std::span<const float> rounded) {
            std::ranges::transform(weights.row(heads[head].rows[at]), rounded, errors.row(head * size + at).begin(),
                                   std::minus());
        };
        for (std::size_t head = 0; head < heads.size(); ++head) {
            for (std::size_t at = first; at < end; ++at) {
                std::ranges::copy(weights.row(heads[head].rows[at]), targets.row(rows.size()).begin());
                rows.push_back(heads[head].rows[at]);
            }
            const MatrixView ofHead = targets.rowRange(head * count, count);
            heads[head].shares.addLater(ofHead, first, errors.rowRange(head * size, size));
            // Each takes it that those beside it will meet their targets.
            heads[head].shares.feed(ofHead, first, errors.rowRange(head * size, size),
                                    std::bind_front(noteError, head));
        }
        const Matrix rounded = round(rows, targets);
        for (std::size_t i = 0; i < rounded.rows; ++i) {
            noteError(i / count, first + i % count, rounded.row(i));
        }
    }
}

std::vector<float> sharesLeft(const MatrixView& curvatures, const MatrixView& weights) {
    const std::size_t size = curvatures.cols;
    const std::size_t step = rowsAtOnce(size);
    std::vector<float> shares(weights.rows);
    parallelFor(weights.rows / size, [&](std::size_t index) {
        const Head head = headAt(index * size, curvatures, weights);
        for (std::size_t at = 0; at < size; ++at) {
            const std::size_t firstRounded = size - std::min(size, roundUp(size - at, step));
            shares[head.rows[at]] = head.shares.cost(at, firstRounded) / head.plainCosts[at];
        }
    });
    return shares;
}

} // namespace ingot
