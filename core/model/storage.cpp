#include "core/model/storage.h"

#include "core/model/block_matrix.h"

namespace ingot {

StorageShape shapeOf(const Quantized& weight) {
    if (const auto& blocks = weight.blocks) {
        const Bytes& bytes = blocks->bytes();
        return {
            .rows = bytes.size() / blocks->rowSize(), .cols = blocks->cols(), .blockCols = blocks->codec().groupSize};
    }
    const Encoding& e = weight.encoding;
    return {e.rows, e.cols, e.blockRows, e.blockCols, e.blockOfRow.empty() && e.blockOfCol.empty(), e.grain};
}

void decode(const Quantized& weight, std::uint64_t batch, const Rect& rect, std::span<float> out) {
    if (weight.blocks) {
        weight.blocks->decode(rect, out);
    } else {
        weight.encoding.decode(batch, rect, out);
    }
}

std::vector<double> levelsOf(const Quantized& weight, std::uint64_t index) {
    const StorageShape shape = shapeOf(weight);
    const std::uint64_t row = index / shape.cols;
    return weight.blocks ? weight.blocks->levels(row, index % shape.cols)
                         : weight.encoding.levels(row / shape.rows, row % shape.rows, index % shape.cols);
}

} // namespace ingot
