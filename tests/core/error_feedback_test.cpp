#include "core/run/error_feedback.h"
#include "core/run/head_feedback.h"
#include "tests/support/random_matrix.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace ingot::test {
namespace {

/// Samples that lie mostly in a few directions, which are the same for any seed.
Matrix correlated(std::size_t rows, std::size_t cols, unsigned seed) {
    constexpr std::size_t directions = 6;
    Matrix samples = randomMatrix(rows, cols, seed);
    multiply(randomMatrix(rows, directions, seed + 100), randomMatrix(directions, cols, 7), Transposing::Neither,
             samples, 1, 0.3F);
    return samples;
}

double meanSquare(const MatrixView& a, const MatrixView& b, Transposing transposing) {
    const Matrix product(a.rows, transposing == Transposing::Second ? b.rows : b.cols);
    multiply(a, b, transposing, product);
    return kernels::dot(product.all(), product.data) / static_cast<double>(product.all().size());
}

Matrix difference(const Matrix& a, const Matrix& b) {
    Matrix result(a.rows, a.cols);
    std::ranges::transform(a.all(), b.all(), result.data, std::minus());
    return result;
}

constexpr float step = 0.125F;
constexpr double roundingVariance = step * step / 12;

Matrix nearest(const Matrix& values) {
    Matrix result(values.rows, values.cols);
    std::ranges::transform(values.all(), result.data, [](float value) { return std::round(value / step) * step; });
    return result;
}

/// Rounds to multiples of the step, and notes each run's first column.
Matrix roundBy(const ErrorFeedback& feedback, const Matrix& weights, std::vector<std::size_t>& runs) {
    std::vector<float> levels(255);
    std::iota(levels.begin(), levels.end(), -127.0F);
    std::vector<float> scales(weights.rows, step);
    std::vector<float> offsets(weights.rows);
    std::vector<std::int32_t> indexes(weights.all().size());
    const auto choose = [&](std::size_t firstCol, const Matrix& values) {
        runs.push_back(firstCol);
        return RoundingGrid{levels, values.cols, firstCol, scales, offsets};
    };
    Matrix rounded = feedback.round(weights, choose, indexes);
    EXPECT_TRUE(std::ranges::equal(indexes, rounded.all(), {},
                                   [&](std::int32_t index) { return levels[static_cast<std::size_t>(index)] * step; }));
    return rounded;
}

TEST(ErrorFeedback, GainsOnOtherInputsAsMuchAsItsSamplesSay) {
    constexpr std::size_t cols = 96;
    const Matrix weights = randomMatrix(200, cols, 1);
    const Matrix unseen = correlated(500, cols, 2);
    const double plain = meanSquare(unseen, difference(weights, nearest(weights)), Transposing::Second);
    for (const auto& [runSize, firstCols] :
         {std::pair<std::size_t, std::vector<std::size_t>>{0, {0}}, {32, {0, 32, 64}}}) {
        const ErrorFeedback feedback(correlated(1000, cols, 3), std::vector<float>(cols, 1), {.runSize = runSize});
        std::vector<std::size_t> runs;
        const double left =
            meanSquare(unseen, difference(weights, roundBy(feedback, weights, runs)), Transposing::Second);
        EXPECT_LT(left, 0.3 * plain);
        EXPECT_NEAR(meanSquare(unseen, feedback.sampleErrors(200), Transposing::Neither) * roundingVariance / left, 1,
                    0.15);
        std::ranges::sort(runs);
        EXPECT_EQ(runs, firstCols);
    }
}

TEST(ErrorFeedback, SparesAWeightyRowAtLittleCostToTheOthers) {
    constexpr std::size_t cols = 256;
    const Matrix weights = randomMatrix(200, cols, 1);
    const Matrix inputs = correlated(1000, cols, 3);
    const Matrix sink = randomMatrix(1, cols, 4);
    std::vector<std::size_t> runs;
    const auto errorsWith = [&](const ErrorFeedback::Options& options) {
        return difference(weights, roundBy({inputs, std::vector<float>(cols, 1), options}, weights, runs));
    };
    const Matrix without = errorsWith({});
    const Matrix with = errorsWith({.weighty = &sink, .weight = 1000});
    EXPECT_LT(meanSquare(sink, with, Transposing::Second), 0.2 * meanSquare(sink, without, Transposing::Second));
    EXPECT_LT(meanSquare(inputs, with, Transposing::Second), 1.2 * meanSquare(inputs, without, Transposing::Second));
}

TEST(HeadFeedback, RowsMakeUpForOneAnotherAndAHeadWithoutCurvatureIsRoundedPlainly) {
    for (const std::size_t size : {std::size_t{40}, std::size_t{64}}) {
        const Matrix gradients = correlated(500, size, 1);
        const Matrix curvatures = Matrix::zeros(2 * size, size);
        multiply(gradients, gradients, Transposing::First, curvatures.rowRange(0, size));
        const Matrix weights = randomMatrix(2 * size, 300, 2);
        const Matrix rounded = Matrix::zeros(weights.rows, weights.cols);
        roundHeads(curvatures, weights, [&](std::span<const std::size_t> rows, const Matrix& values) {
            Matrix result = nearest(values);
            for (std::size_t i = 0; i < rows.size(); ++i) {
                std::ranges::copy(result.row(i), rounded.row(rows[i]).begin());
            }
            return result;
        });
        const Matrix plain = nearest(weights);
        const auto costOf = [&](const Matrix& result) {
            return meanSquare(gradients, difference(weights, result).rowRange(0, size), Transposing::Neither);
        };
        const std::vector<float> shares = sharesLeft(curvatures, weights);
        double expected = 0;
        for (std::size_t row = 0; row < size; ++row) {
            expected += shares[row] * curvatures.row(row)[row] / 500 * roundingVariance;
        }
        EXPECT_LT(costOf(rounded), 0.35 * costOf(plain));
        // The damping makes it expect less of a gain than there is.
        EXPECT_LT(costOf(rounded), expected);
        EXPECT_LT(expected, 0.5 * costOf(plain));
        EXPECT_TRUE(std::ranges::equal(rounded.all().subspan(size * 300), plain.all().subspan(size * 300)));
        EXPECT_EQ(std::ranges::count(std::span(shares).subspan(size), 1), size);
    }
}

} // namespace
} // namespace ingot::test
