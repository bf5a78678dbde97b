#pragma once

#include "core/model/tensor.h"

namespace ingot {

/// A matrix within a readable tensor: `rows` rows from `firstRow` on, with the tensor seen as rows of `cols`.
struct Slice {
    const Tensor* tensor = nullptr;
    const Tensor* after = nullptr; ///< If set, a tensor of the same shape to compare it with.
    std::uint64_t firstRow = 0;
    std::uint64_t rows = 0;
    std::uint64_t cols = 0;

    [[nodiscard]] Rect whole() const { return {0, 0, rows, cols}; }
    /// The row-major position in the tensor of one of the slice's elements.
    [[nodiscard]] std::uint64_t indexOf(std::uint64_t row, std::uint64_t col) const {
        return (firstRow + row) * cols + col;
    }
};

/// Part of a slice, cut into cells of stepRows x stepCols elements. Edge cells may be partial.
struct Sampling {
    Rect area;
    std::uint64_t stepRows = 1;
    std::uint64_t stepCols = 1;

    [[nodiscard]] std::uint64_t rows() const { return divideUp(area.rows, stepRows); }
    [[nodiscard]] std::uint64_t cols() const { return divideUp(area.cols, stepCols); }
    /// Whether it has every cell of the other.
    [[nodiscard]] bool covers(const Sampling& other) const;
};

/// A picture of values. Each cell holds the one of its elements that is furthest from zero, or NaN if it has one:
/// an average would hide the outliers that people look for.
struct Patch {
    std::vector<float> cells;
    std::vector<float> rowPeaks; ///< The largest finite magnitude in each row of cells.
    std::vector<float> colPeaks;
    float peak = 0;
};

/// One patch of the tensor or, for a slice with `after`, three: before, after and error. Begins a stage of the Job.
std::vector<Patch> samplePatches(const Slice& slice, const Sampling& sampling);

/// The row-major position in the whole tensor of a NaN or else the value furthest from zero; with `after`, of the
/// largest error.
std::uint64_t findExtreme(const Slice& slice);

struct Element {
    double value = 0;
    std::uint64_t bits = 0; ///< For a quantized weight, of its code.
};

/// The elements of a small rectangle of the slice: of one tensor, or of before, after and error (which has no bits).
std::vector<std::vector<Element>> readElements(const Slice& slice, const Rect& area);

/// The values that the element at a row-major position could have, ascending; none for a type of over 16 bits.
std::vector<double> levelsAt(const Tensor& tensor, std::uint64_t index);

/// The rows and columns that share a scale, if they form a regular grid in the tensor seen as rows of `cols`.
std::optional<Rect> scaleBlock(const Tensor& tensor, std::uint64_t cols);

} // namespace ingot
