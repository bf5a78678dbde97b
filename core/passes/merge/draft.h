#pragma once

#include "core/model/low_rank.h"
#include "core/passes/merge/layer_finder.h"
#include "core/passes/views.h"

namespace ingot {

/// A tensor with changes to it, all of which are made in f32 and rounded once. Its rows are along its first dimension.
/// Nothing is computed until the finished tensor is read. The caller has checked that each change fits.
class Draft {
public:
    explicit Draft(const Tensor& tensor);

    [[nodiscard]] std::uint64_t rows() const { return rows_; }
    [[nodiscard]] std::uint64_t cols() const { return cols_; }

    void add(const RowRange& range, std::shared_ptr<const LowRank> product);
    void add(const RowRange& range, const Tensor& values, float scale);
    /// Row rows[i] becomes row i of the values.
    void setRows(const std::vector<std::uint64_t>& rows, const Tensor& values);
    /// Scales each row to the length given for it.
    void setRowLengths(const RowRange& range, const Tensor& lengths);
    /// The same for equal groups of columns, which takes a pass over the whole tensor first.
    void setColumnLengths(const Tensor& lengths);

    /// Reading it throws Error if a value is past what the type holds.
    [[nodiscard]] Tensor finish(const Tensor& like, DType dtype) const;

private:
    /// Runs edit(adapterRow, values) on the rows in the range.
    void then(const RowRange& range, RowMaker edit);

    std::uint64_t rows_;
    std::uint64_t cols_;
    RowMaker make_;
};

} // namespace ingot
