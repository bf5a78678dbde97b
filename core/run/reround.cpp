#include "core/run/reround.h"

#include "core/io/job.h"
#include "core/model/block_matrix.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

/// Rows are independent, so they go in bands: enough to keep a matrix product busy, and a multiple of any packing.
constexpr std::size_t bandRows = 128;

class SpooledBytes final : public ByteSource {
public:
    SpooledBytes(std::shared_ptr<const SpoolFile> spool, std::uint64_t start)
        : spool_(std::move(spool)), start_(start), size_(spool_->size() - start) {}

    [[nodiscard]] std::uint64_t size() const override { return size_; }
    void read(std::uint64_t offset, std::span<std::byte> out) const override { spool_->read(start_ + offset, out); }

private:
    std::shared_ptr<const SpoolFile> spool_;
    std::uint64_t start_;
    std::uint64_t size_;
};

/// Has make(first, count, out) fill the bytes of each band of rows, some bands at a time, and spools them in order.
template <typename SizeOf, typename Make>
Bytes spoolBands(const std::shared_ptr<SpoolFile>& spool, std::size_t rows, const SizeOf& sizeOf, const Make& make) {
    constexpr std::size_t rowsAtOnce = 64 * bandRows;
    const std::uint64_t start = spool->size();
    spool->requireRoomFor(start + sizeOf(rows));
    for (std::size_t done = 0; done < rows; done += rowsAtOnce) {
        const std::size_t count = std::min(rowsAtOnce, rows - done);
        std::vector<std::byte> bytes(sizeOf(count));
        parallelFor(divideUp(count, bandRows), [&](std::size_t band) {
            const std::size_t size = std::min(bandRows, count - band * bandRows);
            make(done + band * bandRows, size, std::span(bytes).subspan(sizeOf(band * bandRows), sizeOf(size)));
        });
        spool->append(bytes);
    }
    return Bytes(std::make_shared<SpooledBytes>(spool, start));
}

Tensor reroundBlocks(const Tensor& source, const Tensor& quantized, const ErrorFeedback& feedback,
                     const std::shared_ptr<SpoolFile>& spool) {
    const BlockMatrix& matrix = *blocksOf(quantized);
    const blocks::Codec& codec = matrix.codec();
    std::vector<std::uint8_t> codeOfLevel(codec.levels.size());
    std::iota(codeOfLevel.begin(), codeOfLevel.end(), 0);
    std::ranges::stable_sort(codeOfLevel, {}, [&](std::uint8_t code) { return codec.levels[code]; });
    std::vector<float> levels(codec.levels.begin(), codec.levels.end());
    std::ranges::sort(levels);
    const auto make = [&](std::size_t first, std::size_t rows, std::span<std::byte> out) {
        std::vector<std::uint8_t> codes(rows * matrix.cols());
        std::vector<float> scales(codes.size() / codec.groupSize);
        std::vector<float> offsets(scales.size());
        matrix.bytes().read(first * matrix.rowSize(), out);
        codec.unpack(out.data(), codes, scales.data(), offsets.data());
        feedback.round(Matrix::ofRows(source, first, rows), {levels, codec.groupSize, scales, offsets}, codes);
        std::ranges::transform(codes, codes.begin(), [&](std::uint8_t level) { return codeOfLevel[level]; });
        codec.setCodes(codes, out.data());
    };
    const Bytes bytes = spoolBands(
        spool, source.count() / matrix.cols(), [&](std::size_t rows) { return rows * matrix.rowSize(); }, make);
    return withBlocks(quantized, {codec, bytes, matrix.cols()});
}

/// Gives a grid new bytes, and so the part that stores it.
void replaceBytes(Quantized& weight, Grid& grid, const Bytes& bytes) {
    for (Tensor& part : weight.parts) {
        if (part.bytes.source() == grid.bytes.source() && part.bytes.offset() == grid.bytes.offset()) {
            part.bytes = bytes;
        }
    }
    grid.bytes = bytes;
}

Tensor reroundEncoding(const Tensor& source, const Tensor& quantized, const ErrorFeedback& feedback,
                       const std::shared_ptr<SpoolFile>& spool) {
    Quantized weight = *quantized.quantized;
    Encoding& encoding = weight.encoding;
    for (Grid* grid : {&encoding.scales, encoding.zeros ? &*encoding.zeros : nullptr}) {
        if (grid) {
            const auto copy = [&](std::size_t first, std::size_t /*rows*/, std::span<std::byte> out) {
                grid->bytes.read(grid->sizeOf(first), out);
            };
            replaceBytes(weight, *grid,
                         spoolBands(spool, encoding.scaleRows(), std::bind_front(&Grid::sizeOf, grid), copy));
        }
    }
    const std::span exact = representableValues(quantized.dtype);
    const std::vector<float> levels(exact.begin(), exact.end());
    float divisor = 1;
    if (encoding.divisor) {
        encoding.divisor->read({0, 0, 1, 1}, {&divisor, 1});
    }
    const auto make = [&](std::size_t first, std::size_t rows, std::span<std::byte> out) {
        const std::size_t groups = encoding.scaleCols();
        std::vector<float> scales(rows * groups);
        std::vector<float> offsets(scales.size());
        for (std::size_t row = 0; row < rows; ++row) {
            const Rect ofRow{(first + row) / encoding.blockRows, 0, 1, groups};
            encoding.scales.read(ofRow, std::span(scales).subspan(row * groups, groups));
            if (encoding.zeros) {
                encoding.zeros->read(ofRow, std::span(offsets).subspan(row * groups, groups));
            }
        }
        std::ranges::transform(scales, scales.begin(), [&](float scale) { return scale / divisor; });
        std::ranges::transform(offsets, scales, offsets.begin(), [](float zero, float scale) { return -zero * scale; });
        const Matrix values = Matrix::ofRows(source, first, rows);
        std::vector<std::uint8_t> indexes(rows * encoding.cols);
        feedback.round(values, {levels, encoding.blockCols, scales, offsets}, indexes);
        std::ranges::transform(indexes, values.data, [&](std::uint8_t index) { return levels[index]; });
        encoding.codes.encode(values.all(), encoding.cols, out);
    };
    replaceBytes(weight, encoding.codes,
                 spoolBands(spool, encoding.rows, std::bind_front(&Grid::sizeOf, &encoding.codes), make));
    encoding.grain = 0;
    return withQuantized(quantized, quantized.dtype, std::move(weight));
}

} // namespace

Tensor reround(const Tensor& source, const Tensor& quantized, const ErrorFeedback& feedback,
               const std::shared_ptr<SpoolFile>& spool) {
    return (blocksOf(quantized) ? reroundBlocks : reroundEncoding)(source, quantized, feedback, spool);
}

} // namespace ingot
