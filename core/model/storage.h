#pragma once

#include "core/model/tensor.h"

/// All that the rest of Ingot needs of a quantized weight, whether an Encoding or ggml's blocks hold it.
namespace ingot {

/// A quantized weight is stacked matrices, cut into blocks that each have a scale.
struct StorageShape {
    std::uint64_t rows = 0; ///< Of one matrix.
    std::uint64_t cols = 0;
    std::uint64_t blockRows = 1;
    std::uint64_t blockCols = 1;
    bool isRegular = true;   ///< Otherwise an index names each row's or column's block.
    std::uint64_t grain = 0; ///< How many elements one thread should decode in a row.
};

StorageShape shapeOf(const Quantized& weight);
/// Decodes part of one matrix.
void decode(const Quantized& weight, std::uint64_t batch, const Rect& rect, std::span<float> out);
/// The values that the block of the element at a row-major position can hold, ascending.
std::vector<double> levelsOf(const Quantized& weight, std::uint64_t index);

} // namespace ingot
