#pragma once

#include "core/io/system.h"
#include "core/model/tensor.h"

#include <functional>

namespace ingot {

/// Rows of floats that lie `pitch` apart.
struct MatrixView {
    float* data = nullptr;
    std::size_t rows = 0;
    std::size_t cols = 0;
    std::size_t pitch = 0;

    [[nodiscard]] std::span<float> row(std::size_t index) const { return {data + index * pitch, cols}; }
    [[nodiscard]] MatrixView rowRange(std::size_t first, std::size_t count) const {
        return {data + first * pitch, count, cols, pitch};
    }
    [[nodiscard]] MatrixView colRange(std::size_t first, std::size_t count) const {
        return {data + first, rows, count, pitch};
    }
};

/// A view of memory of its own, with no gap between rows unless it is padded.
class Matrix : public MatrixView {
public:
    Matrix() = default;
    /// Uninitialized.
    Matrix(std::size_t rowCount, std::size_t colCount);

    /// Uninitialized, for a factor that is transposed first: with a pitch that is a power of two, its columns would
    /// evict one another from the cache.
    static Matrix padded(std::size_t rows, std::size_t cols);
    static Matrix zeros(std::size_t rows, std::size_t cols);
    static Matrix copyOf(const MatrixView& other);
    /// Of a matrix with no padding.
    static Matrix transposeOf(const MatrixView& other);
    /// Some rows of a readable tensor, decoded on all threads.
    static Matrix ofRows(const Tensor& tensor, std::uint64_t firstRow, std::size_t rows);

    [[nodiscard]] std::span<float> all() const { return {data, rows * cols}; }

private:
    LargeBlock memory_{nullptr, nullptr};
};

/// Which factor of a product is transposed.
enum class Transposing : std::uint8_t { Neither, First, Second };

/// out = factor * a * b + kept * out, on this thread.
void multiply(const MatrixView& a, const MatrixView& b, Transposing transposing, const MatrixView& out,
              float factor = 1, float kept = 0);
/// The same on all threads, in tiles that depend only on the shapes.
void multiplyInTiles(const MatrixView& a, const MatrixView& b, Transposing transposing, const MatrixView& out,
                     float kept = 0);
/// Calls visit(firstRow, firstCol, tile) for those tiles, on all threads.
void forEachTile(const MatrixView& out, const std::function<void(std::size_t, std::size_t, const MatrixView&)>& visit);

/// Rows of 8-bit integers that lie `pitch` apart.
struct CodesView {
    const std::uint8_t* data;
    std::size_t pitch;
};

struct ProductShape {
    std::size_t rows;
    std::size_t cols;
    std::size_t inner;
};

/// sums = (a - zero) * b, on this thread, where `a` is unsigned and `b` signed.
void multiplyCodes(CodesView a, std::uint8_t zero, CodesView b, Transposing transposing, ProductShape shape,
                   std::int32_t* sums);

/// Calls visit(row) for each, on all threads.
void forEachRow(std::size_t rows, const std::function<void(std::size_t)>& visit);
/// With 1 and -1, the same each time.
void fillWithRandomSigns(const MatrixView& matrix);
/// For each column, the sum of its squares.
std::vector<float> columnSquares(const MatrixView& matrix);

} // namespace ingot
