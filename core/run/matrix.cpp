#include "core/run/matrix.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/kernels/activations.h"
#include "core/kernels/transpose.h"
#include "core/model/values.h"
#include "core/run/matrix_memory.h"

#include <dnnl.h>

#include <algorithm>
#include <random>

namespace ingot {
namespace {

dnnl_dim_t dim(std::size_t count) {
    return static_cast<dnnl_dim_t>(count);
}

/// Calls one of oneDNN's products, with the letters that say which factor is transposed.
template <typename Product>
void onThisThread(Transposing transposing, const Product& product) {
    // oneDNN's own threads would cut the work by their number, and so change the order of the sums.
    confineMatrixLibrary();
    if (product(transposing == Transposing::First ? 'T' : 'N', transposing == Transposing::Second ? 'T' : 'N') !=
        dnnl_success) {
        fail("there is not enough memory to multiply the model's matrices");
    }
}

} // namespace

Matrix::Matrix(std::size_t rowCount, std::size_t colCount)
    : MatrixView{nullptr, rowCount, colCount, colCount},
      memory_(borrowMatrixMemory(rowCount * colCount * sizeof(float))) {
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

Matrix Matrix::transposeOf(const MatrixView& other) {
    Matrix matrix(other.cols, other.rows);
    kernels::transpose(reinterpret_cast<const std::byte*>(other.data), other.rows, other.cols,
                       std::as_writable_bytes(matrix.all()).data());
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
    onThisThread(transposing, [&](char first, char second) {
        return dnnl_sgemm(first, second, dim(out.rows), dim(out.cols),
                          dim(transposing == Transposing::First ? a.rows : a.cols), factor, a.data, dim(a.pitch),
                          b.data, dim(b.pitch), kept, out.data, dim(out.pitch));
    });
}

void multiplyInTiles(const MatrixView& a, const MatrixView& b, Transposing transposing, const MatrixView& out,
                     float kept) {
    forEachTile(out, [&](std::size_t row, std::size_t col, const MatrixView& tile) {
        multiply(transposing == Transposing::First ? a.colRange(row, tile.rows) : a.rowRange(row, tile.rows),
                 transposing == Transposing::Second ? b.rowRange(col, tile.cols) : b.colRange(col, tile.cols),
                 transposing, tile, 1, kept);
    });
}

void forEachTile(const MatrixView& out, const std::function<void(std::size_t, std::size_t, const MatrixView&)>& visit) {
    constexpr std::size_t tileRows = 512;
    constexpr std::size_t widestTile = 1024;
    const std::size_t across = divideUp(out.cols, widestTile);
    const std::size_t tileCols = roundUp(divideUp(out.cols, std::max<std::size_t>(across, 1)), 16);
    parallelFor(divideUp(out.rows, tileRows) * across, [&](std::size_t tile) {
        const std::size_t row = tile / across * tileRows;
        const std::size_t col = tile % across * tileCols;
        visit(row, col,
              out.rowRange(row, std::min(tileRows, out.rows - row)).colRange(col, std::min(tileCols, out.cols - col)));
    });
}

void multiplyCodes(CodesView a, std::uint8_t zero, CodesView b, Transposing transposing, ProductShape shape,
                   std::int32_t* sums) {
    const std::int32_t noOffset = 0;
    onThisThread(transposing, [&](char first, char second) {
        return dnnl_gemm_u8s8s32(first, second, 'F', dim(shape.rows), dim(shape.cols), dim(shape.inner), 1, a.data,
                                 dim(a.pitch), zero, reinterpret_cast<const std::int8_t*>(b.data), dim(b.pitch), 0, 0,
                                 sums, dim(shape.cols), &noOffset);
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

void fillWithRandomSigns(const MatrixView& matrix) {
    std::mt19937 random(1);
    for (std::size_t row = 0; row < matrix.rows; ++row) {
        std::uint_fast32_t bits = 0;
        for (std::size_t col = 0; col < matrix.cols; ++col, bits /= 2) {
            bits = col % 32 == 0 ? random() : bits;
            matrix.row(row)[col] = static_cast<float>(bits % 2) * 2 - 1;
        }
    }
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
