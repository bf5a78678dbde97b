#include "core/run/operations.h"

#include "core/run/rough_products.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {

Matrix project(const Linear& linear, const Matrix& x) {
    Matrix result(x.rows, linear.rows);
    (linear.precision == Precision::Rough ? multiplyRoughly : multiplyInTiles)(x, linear.weights(), Transposing::Second,
                                                                               result, 0);
    forEachRow(linear.bias.empty() ? 0 : x.rows,
               [&](std::size_t token) { kernels::addScaled(1, linear.bias.data(), result.row(token)); });
    return result;
}

void normalize(const Norm& norm, const Matrix& x) {
    const std::size_t size = norm.gains.size();
    forEachRow(size > 0 ? x.rows * x.cols / size : 0, [&](std::size_t run) {
        const std::span values = x.all().subspan(run * size, size);
        if (!norm.bias.empty()) {
            const float mean = std::reduce(values.begin(), values.end()) / static_cast<float>(size);
            std::ranges::for_each(values, [=](float& value) { value -= mean; });
        }
        const float meanSquare = kernels::dot(values, values.data()) / static_cast<float>(size);
        kernels::scaleEach(1 / std::sqrt(meanSquare + norm.epsilon), norm.gains.data(), values.data(), values);
        kernels::addScaled(1, norm.bias.data(), values.first(norm.bias.size()));
    });
}

Matrix normalized(const Norm& norm, const Matrix& x) {
    Matrix result = Matrix::copyOf(x);
    normalize(norm, result);
    return result;
}

void add(const Matrix& term, const Matrix& sum) {
    forEachRow(sum.rows, [&](std::size_t row) { kernels::addScaled(1, term.row(row).data(), sum.row(row)); });
}

void applyGate(kernels::Activation activation, const Matrix& gate, const Matrix& out) {
    forEachRow(out.rows, [&](std::size_t row) {
        kernels::applyGate(activation, gate.row(row).data(), out.row(row).data(), out.row(row));
    });
}

void activate(kernels::Activation activation, const Matrix& x) {
    const std::vector<float> ones(x.cols, 1);
    forEachRow(x.rows,
               [&](std::size_t row) { kernels::applyGate(activation, x.row(row).data(), ones.data(), x.row(row)); });
}

float sigmoid(float x) {
    return 1 / (1 + std::exp(-x));
}

} // namespace ingot
