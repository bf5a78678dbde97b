#include "core/run/rough_products.h"

#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/kernels/activations.h"
#include "core/kernels/ranges.h"
#include "core/run/matrix_memory.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// Without VNNI, two products are summed in 16 bits. An unsigned code of up to twice this, times a signed one of up to
/// this, never saturates there.
constexpr std::uint8_t largestCode = 90;

class Codes {
public:
    Codes(std::size_t rows, std::size_t cols)
        : pitch_((divideUp(cols, cacheLine) | 1) * cacheLine), memory_(borrowMatrixMemory(rows * pitch_)) {}

    [[nodiscard]] std::uint8_t* row(std::size_t index) const {
        return static_cast<std::uint8_t*>(memory_.get()) + index * pitch_;
    }
    [[nodiscard]] CodesView from(std::size_t firstRow, std::size_t firstCol) const {
        return {row(firstRow) + firstCol, pitch_};
    }

private:
    static constexpr std::size_t cacheLine = 64;

    std::size_t pitch_;
    LargeBlock memory_;
};

float inverseOf(float step) {
    return step > 1e-30F ? 1 / step : 0;
}

/// Rounds each row, times the columns' gains, to codes around `zero`. Returns each row's step.
std::vector<float> roundRows(const MatrixView& x, std::span<const float> gains, std::uint8_t zero, const Codes& codes) {
    std::vector<float> steps(x.rows);
    forEachRow(x.rows, [&](std::size_t row) {
        const Scratch<float> scaled(x.cols);
        kernels::scaleEach(1, gains.data(), x.row(row).data(), scaled.span());
        steps[row] = kernels::largestMagnitude(scaled.span()) / largestCode;
        kernels::roundToBytes(inverseOf(steps[row]), scaled.span(), zero, codes.row(row));
    });
    return steps;
}

/// Gains that make the columns of the two factors equally loud, so that a few loud inputs do not take all the codes.
std::vector<float> levellingGains(const MatrixView& inputs, const MatrixView& weights) {
    // A sample is enough, and this one lacks the first token of each window, which is like no other.
    constexpr std::size_t stride = 8;
    std::vector<float> gains =
        columnSquares({inputs.row(stride - 1).data(), inputs.rows / stride, inputs.cols, inputs.pitch * stride});
    const std::vector<float> ofWeights = columnSquares(weights);
    const auto floorOf = [](std::vector<float> squares) {
        const auto middle = squares.begin() + std::ssize(squares) / 2;
        std::ranges::nth_element(squares, middle, [](float a, float b) { return std::is_lt(std::weak_order(a, b)); });
        return *middle / 16 + 1e-30F;
    };
    const float leastInput = floorOf(gains);
    const float leastWeight = floorOf(ofWeights);
    std::ranges::transform(gains, ofWeights, gains.begin(), [&](float input, float weight) {
        return std::sqrt(std::sqrt(weight + leastWeight) / std::sqrt(input + leastInput));
    });
    return gains;
}

/// For each column, the step that brings its largest magnitude to the largest code.
std::vector<float> stepsOfColumns(const MatrixView& x) {
    constexpr std::size_t bands = 16;
    const Matrix low = Matrix::zeros(bands, x.cols);
    const Matrix high = Matrix::zeros(bands, x.cols);
    parallelFor(bands, [&](std::size_t band) {
        for (std::size_t row = x.rows * band / bands; row < x.rows * (band + 1) / bands; ++row) {
            kernels::extendRanges(x.row(row), 1, low.row(band).data(), high.row(band).data());
        }
    });
    for (std::size_t band = 1; band < bands; ++band) {
        kernels::extendRanges(low.row(band), 1, low.data, high.data);
        kernels::extendRanges(high.row(band), 1, low.data, high.data);
    }
    std::vector<float> steps(x.cols);
    // A NaN may be either end.
    std::ranges::transform(low.row(0), high.row(0), steps.begin(),
                           [](float least, float most) { return std::max(-least, most) / largestCode + 0 * most; });
    return steps;
}

} // namespace

void multiplyRoughly(const MatrixView& a, const MatrixView& b, Transposing transposing, const MatrixView& out,
                     float kept) {
    // Rounding a thin matrix takes longer than multiplying it.
    constexpr std::size_t thinnest = 128;
    if (std::min({out.rows, out.cols, a.cols}) < thinnest) {
        multiplyInTiles(a, b, transposing, out, kept);
        return;
    }
    const Matrix transposed = transposing == Transposing::Neither ? Matrix::transposeOf(b) : Matrix();
    const MatrixView& weights = transposing == Transposing::Neither ? transposed : b;
    std::vector<float> gains = levellingGains(a, weights);
    const Codes left(a.rows, a.cols);
    const std::vector<float> rowSteps = roundRows(a, gains, largestCode, left);
    std::ranges::transform(gains, gains.begin(), [](float gain) { return 1 / gain; });
    const Codes right(weights.rows, weights.cols);
    const std::vector<float> colSteps = roundRows(weights, gains, 0, right);
    forEachTile(out, [&](std::size_t row, std::size_t col, const MatrixView& tile) {
        const Scratch<std::int32_t> sums(tile.rows * tile.cols);
        multiplyCodes(left.from(row, 0), largestCode, right.from(col, 0), Transposing::Second,
                      {tile.rows, tile.cols, a.cols}, sums.data());
        for (std::size_t i = 0; i < tile.rows; ++i) {
            kernels::scaleSums(rowSteps[row + i], &colSteps[col], &sums[i * tile.cols], kept, tile.row(i));
        }
    });
}

Matrix roughColumnProducts(const MatrixView& x) {
    constexpr std::size_t strip = 192;
    const std::vector<float> steps = stepsOfColumns(x);
    std::vector<float> gains(x.cols);
    std::ranges::transform(steps, gains.begin(), inverseOf);
    const Codes left(x.rows, x.cols);
    const Codes right(x.rows, x.cols);
    forEachRow(x.rows, [&](std::size_t row) {
        const Scratch<float> scaled(x.cols);
        kernels::scaleEach(1, gains.data(), x.row(row).data(), scaled.span());
        kernels::roundToBytes(1, scaled.span(), largestCode, left.row(row));
        kernels::roundToBytes(1, scaled.span(), 0, right.row(row));
    });
    Matrix products = Matrix::zeros(x.cols, x.cols);
    parallelFor(divideUp(x.cols, strip), [&](std::size_t index) {
        const std::size_t first = index * strip;
        const std::size_t count = std::min(strip, x.cols - first);
        const std::size_t cols = x.cols - first;
        const Scratch<std::int32_t> sums(count * cols);
        multiplyCodes(left.from(0, first), largestCode, right.from(0, first), Transposing::First, {count, cols, x.rows},
                      sums.data());
        for (std::size_t i = 0; i < count; ++i) {
            kernels::scaleSums(steps[first + i], &steps[first], &sums[i * cols], 0,
                               products.row(first + i).subspan(first));
        }
    });
    return products;
}

} // namespace ingot
