#pragma once

#include "core/blocks/codec.h"
#include "core/model/tensor.h"

namespace ingot {

inline constexpr std::string_view ggmlLayout = "ggml";

/// Rows of one of ggml's block types. It answers the questions that an Encoding does, for storage.h.
class BlockMatrix {
public:
    /// The bytes are whole rows, and the rows whole blocks.
    BlockMatrix(const blocks::Codec& codec, Bytes bytes, std::uint64_t cols)
        : codec_(codec), bytes_(std::move(bytes)), cols_(cols) {}

    [[nodiscard]] const blocks::Codec& codec() const { return codec_; }
    [[nodiscard]] const Bytes& bytes() const { return bytes_; }
    [[nodiscard]] std::uint64_t cols() const { return cols_; }
    [[nodiscard]] std::uint64_t rowSize() const { return cols_ / codec_.blockSize * codec_.blockBytes; }

    void decode(const Rect& rect, std::span<float> out) const;
    /// The values that one element's group can hold, ascending; none for a type that is only read.
    [[nodiscard]] std::vector<double> levels(std::uint64_t row, std::uint64_t col) const;
    /// 0 for a type that is only read.
    [[nodiscard]] std::uint8_t code(std::uint64_t row, std::uint64_t col) const;

private:
    struct Element {
        std::uint8_t code = 0;
        float scale = 0;
        float offset = 0;
    };

    /// Decodes from a row-major position on.
    void decodeRun(std::uint64_t first, std::span<float> out) const;
    [[nodiscard]] Element elementAt(std::uint64_t row, std::uint64_t col) const;

    const blocks::Codec& codec_;
    Bytes bytes_;
    std::uint64_t cols_;
};

/// The tensor, under its name and shape, with these blocks as its values.
Tensor withBlocks(const Tensor& tensor, BlockMatrix matrix);
/// Null unless it is stored in blocks.
const BlockMatrix* blocksOf(const Tensor& tensor);

} // namespace ingot
