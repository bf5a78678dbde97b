#include "core/model/block_matrix.h"

#include "core/io/scratch.h"

#include <algorithm>

namespace ingot {

void BlockMatrix::decodeRun(std::uint64_t first, std::span<float> out) const {
    const std::uint64_t firstBlock = first / codec_.blockSize;
    const std::uint64_t count = divideUp(first + out.size(), codec_.blockSize) - firstBlock;
    const Scratch<std::byte> stored(count * codec_.blockBytes);
    bytes_.read(firstBlock * codec_.blockBytes, stored.span());
    if (count * codec_.blockSize == out.size()) {
        codec_.decode(stored.data(), out);
        return;
    }
    const Scratch<float> whole(count * codec_.blockSize);
    codec_.decode(stored.data(), whole.span());
    std::copy_n(&whole[first % codec_.blockSize], out.size(), out.begin());
}

void BlockMatrix::decode(const Rect& rect, std::span<float> out) const {
    const std::uint64_t runSize = rect.cols == cols_ ? out.size() : rect.cols;
    for (std::uint64_t run = 0; run * runSize < out.size(); ++run) {
        decodeRun((rect.row + run) * cols_ + rect.col, out.subspan(run * runSize, runSize));
    }
}

BlockMatrix::Element BlockMatrix::elementAt(std::uint64_t row, std::uint64_t col) const {
    if (!codec_.unpack) {
        return {};
    }
    std::vector<std::byte> block(codec_.blockBytes);
    bytes_.read(row * rowSize() + col / codec_.blockSize * codec_.blockBytes, block);
    std::vector<std::uint8_t> codes(codec_.blockSize);
    std::vector<float> scales(codec_.blockSize / codec_.groupSize);
    std::vector<float> offsets(scales.size());
    codec_.unpack(block.data(), codes, scales.data(), offsets.data());
    const std::size_t at = col % codec_.blockSize;
    return {codes[at], scales[at / codec_.groupSize], offsets[at / codec_.groupSize]};
}

std::vector<double> BlockMatrix::levels(std::uint64_t row, std::uint64_t col) const {
    const Element element = elementAt(row, col);
    std::vector<double> values;
    for (const float level : codec_.levels) {
        values.push_back(element.scale * level + element.offset);
    }
    std::ranges::sort(values);
    return values;
}

std::uint8_t BlockMatrix::code(std::uint64_t row, std::uint64_t col) const {
    return elementAt(row, col).code;
}

Tensor withBlocks(const Tensor& tensor, BlockMatrix matrix) {
    const Bytes bytes = matrix.bytes();
    const DType codeType = matrix.codec().blockBytes * 8 < matrix.codec().blockSize * 5 + 8 ? DType::U4 : DType::U8;
    Quantized quantized{.layout = std::string(ggmlLayout), .scheme = std::string(matrix.codec().name)};
    quantized.parts = {{.name = tensor.name,
                        .shape = {bytes.size() / matrix.rowSize(), matrix.rowSize()},
                        .dtype = DType::U8,
                        .bytes = bytes}};
    quantized.blocks = std::make_shared<const BlockMatrix>(std::move(matrix));
    return withQuantized(tensor, codeType, std::move(quantized));
}

const BlockMatrix* blocksOf(const Tensor& tensor) {
    return tensor.quantized ? tensor.quantized->blocks.get() : nullptr;
}

} // namespace ingot
