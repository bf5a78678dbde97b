#include "core/run/rough_products.h"
#include "tests/support/every_target.h"
#include "tests/support/random_matrix.h"

#include <cmath>

namespace ingot::test {
namespace {

/// As in a real model: two neighbouring columns are always loud, and the first token is like no other.
Matrix activations(std::size_t rows, std::size_t cols) {
    Matrix x = randomMatrix(rows, cols, 1);
    for (std::size_t row = 0; row < rows; ++row) {
        x.row(row)[4] += 100;
        x.row(row)[5] += 100;
    }
    x.row(0)[9] = 5000;
    return x;
}

double relativeError(std::span<const float> rough, std::span<const float> exact) {
    double noise = 0;
    double signal = 0;
    for (std::size_t i = 0; i < exact.size(); ++i) {
        noise += std::pow(rough[i] - exact[i], 2);
        signal += std::pow(exact[i], 2);
    }
    return std::sqrt(noise / signal);
}

TEST(RoughProducts, EveryRowIsCloseDespiteLoudColumns) {
    const Matrix x = activations(131, 203);
    const Matrix byOutput = randomMatrix(149, 203, 2);
    for (std::size_t row = 0; row < byOutput.rows; ++row) {
        byOutput.row(row)[4] /= 100;
        byOutput.row(row)[5] /= 100;
    }
    const Matrix byInput = Matrix::transposeOf(byOutput);
    for (const Transposing transposing : {Transposing::Neither, Transposing::Second}) {
        const Matrix& weights = transposing == Transposing::Second ? byOutput : byInput;
        const Matrix exact = randomMatrix(131, 149, 3);
        multiplyInTiles(x, weights, transposing, exact, 20);
        forEveryTarget([&] {
            const Matrix rough = randomMatrix(131, 149, 3);
            multiplyRoughly(x, weights, transposing, rough, 20);
            for (std::size_t row = 0; row < x.rows; ++row) {
                const double error = relativeError(rough.row(row), exact.row(row));
                ASSERT_TRUE(error > 0 && error < 0.04) << row << ": " << error;
            }
        });
    }
}

TEST(RoughProducts, ColumnsKeepTheirCorrelations) {
    const Matrix x = activations(300, 203);
    const Matrix exact(x.cols, x.cols);
    multiply(x, x, Transposing::First, exact);
    const Matrix rough = roughColumnProducts(x);
    for (std::size_t a = 0; a < x.cols; ++a) {
        for (std::size_t b = a; b < x.cols; ++b) {
            ASSERT_NEAR(rough.row(a)[b], exact.row(a)[b], 0.01 * std::sqrt(exact.row(a)[a] * exact.row(b)[b]));
        }
    }
}

TEST(RoughProducts, WhatIsNotFiniteIsNotHidden) {
    for (const float bad : {std::nanf(""), -std::nanf(""), HUGE_VALF}) {
        const Matrix x = randomMatrix(128, 128, 1);
        x.row(3)[5] = bad;
        EXPECT_FALSE(std::isfinite(roughColumnProducts(x).row(5)[5]));
        const Matrix out(128, 128);
        multiplyRoughly(x, randomMatrix(128, 128, 2), Transposing::Second, out);
        EXPECT_FALSE(std::isfinite(out.row(3)[0]));
        multiplyRoughly(randomMatrix(128, 128, 2), x, Transposing::Second, out);
        EXPECT_FALSE(std::isfinite(out.row(0)[3]));
    }
}

} // namespace
} // namespace ingot::test
