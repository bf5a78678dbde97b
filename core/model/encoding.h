#pragma once

#include "core/dtype/dtype.h"
#include "core/io/bytes.h"
#include "core/kernels/float_span.h"

#include <functional>
#include <optional>
#include <vector>

namespace ingot {

struct Rect {
    std::uint64_t row = 0;
    std::uint64_t col = 0;
    std::uint64_t rows = 0;
    std::uint64_t cols = 0;

    [[nodiscard]] std::uint64_t count() const { return rows * cols; }
};

/// Where the elements of a Grid lie in its bytes.
enum class Packing : std::uint8_t {
    LowFirst,    ///< Along the row; of several in a byte, the first takes the lowest bits.
    HighFirst,   ///< Along the row, high nibble first (bitsandbytes).
    Interleaved, ///< Along the row; a 32-bit word's nibbles hold columns 0 2 4 6 1 3 5 7 (AWQ).
    DownWords,   ///< Down the column, in 32-bit words (GPTQ codes, compressed-tensors zero points).
};

struct Encoding;

/// A stored matrix of numbers: a weight's codes, scales or zero points.
struct Grid {
    Bytes bytes;
    DType dtype = DType::F32;
    /// Elements from the start of one row to the next, padding included. Encoding::complete() makes 0 mean none.
    std::uint64_t pitch = 0;
    Packing packing = Packing::LowFirst;
    /// The width of an element where no dtype has it (3-bit GPTQ); else 0.
    int oddBits = 0;
    /// Added to each stored number: -8 turns an offset 4-bit code into its value.
    float bias = 0;
    /// If not empty, an element of at most 8 bits is an index into this (NF4), and dtype only gives the width.
    std::vector<float> table;
    /// If set, the numbers are themselves quantized, as one row (double quantization), and `bytes` is unused.
    std::shared_ptr<const Encoding> nested;

    [[nodiscard]] int bits() const { return oddBits != 0 ? oddBits : info(dtype).bits; }
    /// The bytes that `rows` rows take.
    [[nodiscard]] std::uint64_t sizeOf(std::uint64_t rows) const;
    void read(const Rect& rect, std::span<float> out) const;
    /// A rectangle of the 32-bit words that the elements are packed in, each with its first element lowest.
    void readWords(const Rect& rect, std::span<std::byte> out) const;

    /// The reverse of read(), for whole rows of `cols` numbers, which are cut or padded to the pitch.
    void encode(std::span<const float> numbers, std::size_t cols, std::span<std::byte> out) const;
    /// Has `make` write whole rows of elements, a byte or more each, and packs them into `out`.
    /// Both take elements of 4 bits or whole bytes, as LowFirst or DownWords.
    void fill(std::size_t rows, std::span<std::byte> out, const std::function<void(std::span<std::byte>)>& make) const;
};

/// How stored parts become values, for every quantized layout:
///
///     value[r, c] = (code[r, c] - zero[r / blockRows, c / blockCols]) * scale[same block]
///
/// over `batches` matrices of rows x cols, stacked in each Grid. Per-tensor, per-channel, grouped and
/// 128 x 128 scaling differ only in the block's shape. Edge blocks may be partial.
struct Encoding {
    std::uint64_t batches = 1;
    std::uint64_t rows = 0;
    std::uint64_t cols = 0;
    std::uint64_t blockRows = 1;
    std::uint64_t blockCols = 1;
    /// One matrix of scales and zero points serves every batch (an ONNX middle axis).
    bool sharedScales = false;

    Grid codes;
    Grid scales;
    std::optional<Grid> zeros;
    /// One number that every scale is divided by (NVFP4).
    std::optional<Grid> divisor;
    /// If not empty, names each row's or each column's block, in place of the division (`g_idx`).
    std::vector<std::uint32_t> blockOfRow;
    std::vector<std::uint32_t> blockOfCol;
    /// If not 0, a power of 4 that divides `cols`: each run of that many values then goes through kernels::rotate().
    std::uint32_t rotation = 0;
    /// For grids that are made in bands: how many elements one thread should decode in a row.
    std::uint64_t grain = 0;
    /// Set by transposed(): the encoding that this one is the transpose of.
    std::shared_ptr<const Encoding> transposeOf;
    /// Whether a plan made it, rather than a file.
    bool isMadeOnDemand = false;

    [[nodiscard]] std::uint64_t scaleRows() const { return divideUp(rows, blockRows); }
    [[nodiscard]] std::uint64_t scaleCols() const { return divideUp(cols, blockCols); }
    /// The rows of the scale and zero point grids, over all batches.
    [[nodiscard]] std::uint64_t stackedScaleRows() const { return scaleRows() * (sharedScales ? 1 : batches); }
    [[nodiscard]] std::uint64_t blockCount() const { return stackedScaleRows() * scaleCols(); }

    /// Sets the shape for one scale along `axis` of a tensor or, with a block size, for blocks along it.
    void scaleAlong(std::span<const std::uint64_t> shape, std::size_t axis, std::uint64_t blockSize = 0);
    /// Sets the shape for one scale for the whole tensor.
    void scaleWhole(std::span<const std::uint64_t> shape);
    /// Gives every grid with no pitch its unpadded one, and forgets a group index that only repeats the division.
    void complete();
    /// Throws Error unless every grid holds what the shape needs. Readers call it once; decoding then trusts it.
    void validate() const;

    /// Decodes part of one matrix.
    void decode(std::uint64_t batch, const Rect& rect, std::span<float> out) const;
    /// How many of `values` lie more than a rounding step outside what their block can hold.
    [[nodiscard]] std::uint64_t countClipped(std::uint64_t batch, const Rect& rect, kernels::FloatSpan values) const;
    /// The values that the block of one element can hold, ascending.
    [[nodiscard]] std::vector<double> levels(std::uint64_t batch, std::uint64_t row, std::uint64_t col) const;
};

} // namespace ingot
