#pragma once

#include "core/model/tensor.h"

namespace ingot {

/// The encoding whose matrices are the transposes of a valid one's, for layouts that store a weight the other way
/// round. Its grids are transposed on demand, the codes while they are still packed: a 32-bit word of neighbours in a
/// row is, once transposed, a word of neighbours in a column. Throws Error unless the codes come in whole words.
Encoding transposed(const Encoding& stored);

/// Whether its encoding came from transposed().
bool isTransposed(const Tensor& tensor);

/// The transpose of a transposed tensor, which is quicker for whoever takes the values in any order.
Tensor inStoredOrder(const Tensor& tensor);

/// Some columns of a transposed matrix, as a matrix that transposes only those. Nothing if it is of another kind.
std::optional<Tensor> transposedColumns(const Tensor& matrix, std::uint64_t first, std::uint64_t count);

} // namespace ingot
