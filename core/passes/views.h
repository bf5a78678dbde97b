#pragma once

#include "core/model/tensor.h"

#include <functional>

/// Tensors whose values follow from other tensors', made on demand. Each keeps its first argument's name, id and notes.
/// A tensor is seen as rows of its last dimension, or, if it has only one, as rows of one value.
namespace ingot {

/// Fills `out` with whole rows, from `firstRow` on. Safe from any thread.
using RowMaker = std::function<void(std::uint64_t firstRow, std::span<float> out)>;

std::uint64_t rowWidth(std::span<const std::uint64_t> shape);

/// A plain float tensor, rounded once from what `make` gives. It is asked for bands of a multiple of `rowsAtOnce` rows.
Tensor fromRows(const Tensor& like, Shape shape, DType dtype, RowMaker make, std::uint64_t rowsAtOnce = 1);

/// Row r is the source's row rows[r]. Plain and block-quantized rows keep their bytes.
Tensor gatherRows(const Tensor& source, Shape shape, std::vector<std::uint64_t> rows);
/// One matrix of a stack of them.
Tensor matrixOf(const Tensor& stack, std::uint64_t index);
/// Column c is the source's column columns[c].
Tensor gatherColumns(const Tensor& source, std::vector<std::uint64_t> columns);
/// The tensors' rows one after another. If all are plain or in blocks, and of one type, they keep their bytes.
Tensor concatenate(std::span<const Tensor> sources, Shape shape);
/// With the last two dimensions swapped.
Tensor transposeMatrices(const Tensor& source);
/// Multiplies by a factor for each row and one for each column; either list may be empty.
Tensor scaleAxes(const Tensor& source, std::vector<float> rowFactors, std::vector<float> columnFactors, DType dtype);
/// An f32 tensor of a function of each value: for small tensors.
Tensor mapValues(const Tensor& source, float (*function)(float));

/// Adds a tensor that follows its parent's rules, if it has one.
void appendTensor(std::vector<Tensor>& tensors, Tensor tensor, std::optional<std::uint32_t> parent);

} // namespace ingot
