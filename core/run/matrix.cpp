#include "core/run/matrix.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/kernels/activations.h"
#include "core/model/values.h"

#include <dnnl.h>

#include <algorithm>

// Declared here, since omp.h belongs to one compiler and the linter is another.
extern "C" void omp_set_num_threads(int count);

namespace ingot {

Matrix::Matrix(std::size_t rowCount, std::size_t colCount)
    : MatrixView{nullptr, rowCount, colCount, colCount}, memory_(allocateLarge(rowCount * colCount * sizeof(float))) {
    data = static_cast<float*>(memory_.get());
}

Matrix Matrix::padded(std::size_t rows, std::size_t cols) {
    constexpr std::size_t cacheLine = 16;
    Matrix matrix(rows, (divideUp(cols, cacheLine) | 1) * cacheLine);
    matrix.cols = cols;
    return matrix;
}

Matrix Matrix::zeros(std::size_t rows, std::size_t cols) {
    Matrix matrix(rows, cols);
    forEachRow(rows, [&](std::size_t row) { std::ranges::fill(matrix.row(row), 0.0F); });
    return matrix;
}

Matrix Matrix::copyOf(const MatrixView& other) {
    Matrix matrix(other.rows, other.cols);
    forEachRow(other.rows, [&](std::size_t row) { std::ranges::copy(other.row(row), matrix.row(row).begin()); });
    return matrix;
}

Matrix Matrix::ofRows(const Tensor& tensor, std::uint64_t firstRow, std::size_t rows) {
    constexpr std::size_t valuesAtOnce = std::size_t{1} << 18;
    Matrix matrix(rows, tensor.shape.back());
    const std::size_t step = roundUp(divideUp(valuesAtOnce, matrix.cols), 16);
    parallelFor(divideUp(rows, step), [&](std::size_t band) {
        const std::size_t first = band * step;
        readValues(tensor, (firstRow + first) * matrix.cols,
                   matrix.all().subspan(first * matrix.cols, std::min(step, rows - first) * matrix.cols));
    });
    return matrix;
}

void multiply(const MatrixView& a, const MatrixView& b, Transposing transposing, const MatrixView& out, float factor,
              float kept) {
    // oneDNN's own threads would cut the work by their number, and so change the order of the sums.
    omp_set_num_threads(1);
    const auto size = [](std::size_t count) { return static_cast<dnnl_dim_t>(count); };
    const bool isFirst = transposing == Transposing::First;
    if (dnnl_sgemm(isFirst ? 'T' : 'N', transposing == Transposing::Second ? 'T' : 'N', size(out.rows), size(out.cols),
                   size(isFirst ? a.rows : a.cols), factor, a.data, size(a.pitch), b.data, size(b.pitch), kept,
                   out.data, size(out.pitch)) != dnnl_success) {
        fail("there is not enough memory to multiply the model's matrices");
    }
}

void multiplyInTiles(const MatrixView& a, const MatrixView& b, Transposing transposing, const MatrixView& out,
                     float kept) {
    constexpr std::size_t tileRows = 512;
    constexpr std::size_t widestTile = 1024;
    const std::size_t across = divideUp(out.cols, widestTile);
    const std::size_t tileCols = roundUp(divideUp(out.cols, std::max<std::size_t>(across, 1)), 16);
    parallelFor(divideUp(out.rows, tileRows) * across, [&](std::size_t tile) {
        const std::size_t row = tile / across * tileRows;
        const std::size_t col = tile % across * tileCols;
        const MatrixView part =
            out.rowRange(row, std::min(tileRows, out.rows - row)).colRange(col, std::min(tileCols, out.cols - col));
        multiply(transposing == Transposing::First ? a.colRange(row, part.rows) : a.rowRange(row, part.rows),
                 transposing == Transposing::Second ? b.rowRange(col, part.cols) : b.colRange(col, part.cols),
                 transposing, part, 1, kept);
    });
}

void forEachRow(std::size_t rows, const std::function<void(std::size_t)>& visit) {
    constexpr std::size_t step = 64;
    parallelFor(divideUp(rows, step), [&](std::size_t band) {
        for (std::size_t row = band * step; row < std::min(rows, (band + 1) * step); ++row) {
            visit(row);
        }
    });
}

std::vector<float> columnSquares(const MatrixView& matrix) {
    constexpr std::size_t step = 256;
    std::vector<float> sums(matrix.cols);
    parallelFor(divideUp(matrix.cols, step), [&](std::size_t strip) {
        const MatrixView part = matrix.colRange(strip * step, std::min(step, matrix.cols - strip * step));
        for (std::size_t row = 0; row < part.rows; ++row) {
            kernels::addSquares(part.row(row).data(), std::span(sums).subspan(strip * step, part.cols));
        }
    });
    return sums;
}

} // namespace ingot
