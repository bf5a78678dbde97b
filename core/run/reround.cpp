#include "core/run/reround.h"

#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/model/block_matrix.h"
#include "core/run/head_feedback.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

/// Rows go in bands of whole heads: enough to keep a matrix product busy, and a multiple of any packing.
std::size_t bandRowsOf(const Feedback& feedback) {
    constexpr std::size_t least = 128;
    const std::size_t headSize = feedback.headCurvatures.cols;
    return headSize == 0 ? least : roundUp(4 * least, std::lcm(least, headSize));
}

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
Bytes spoolBands(const std::shared_ptr<SpoolFile>& spool, std::size_t rows, std::size_t bandRows, const SizeOf& sizeOf,
                 const Make& make) {
    const std::size_t rowsAtOnce = 64 * bandRows;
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

/// As ChooseGrid, for some rows of a band.
using ChooseGridOfRows =
    std::function<RoundingGrid(std::span<const std::size_t> rows, std::size_t firstCol, const Matrix& values)>;

/// The index of a level for each value of a band.
std::vector<std::uint8_t> roundBand(const Matrix& band, std::size_t firstRow, const Feedback& feedback,
                                    const ChooseGridOfRows& choose) {
    std::vector<std::uint8_t> indexes(band.rows * band.cols);
    const auto round = [&](std::span<const std::size_t> rows, const Matrix& values) {
        const Scratch<std::int32_t> chosen(values.rows * values.cols);
        Matrix rounded = feedback.columns.round(values, std::bind_front(std::cref(choose), rows), chosen.span());
        for (std::size_t i = 0; i < rows.size(); ++i) {
            std::ranges::copy(chosen.span().subspan(i * band.cols, band.cols), &indexes[rows[i] * band.cols]);
        }
        return rounded;
    };
    if (feedback.headCurvatures.rows > 0) {
        roundHeads(feedback.headCurvatures.rowRange(firstRow, band.rows), band, round);
    } else {
        std::vector<std::size_t> all(band.rows);
        std::iota(all.begin(), all.end(), 0);
        round(all, band);
    }
    return indexes;
}

Tensor reroundBlocks(const Tensor& source, const Tensor& quantized, const Feedback& feedback,
                     const std::shared_ptr<SpoolFile>& spool) {
    const BlockMatrix& matrix = *blocksOf(quantized);
    const blocks::Codec& codec = matrix.codec();
    std::vector<std::uint8_t> codeOfLevel(codec.levels.size());
    std::iota(codeOfLevel.begin(), codeOfLevel.end(), 0);
    std::ranges::stable_sort(codeOfLevel, {}, [&](std::uint8_t code) { return codec.levels[code]; });
    std::vector<float> levels(codec.levels.begin(), codec.levels.end());
    std::ranges::sort(levels);
    const std::vector<float> importance = feedback.columns.costs();
    const auto make = [&](std::size_t first, std::size_t count, std::span<std::byte> out) {
        std::vector<float> scales;
        std::vector<float> offsets;
        const auto search = [&](std::span<const std::size_t> rows, std::size_t firstCol, const Matrix& values) {
            const std::size_t size = values.cols / codec.blockSize * codec.blockBytes;
            const Scratch<std::byte> blocks(rows.size() * size);
            const Scratch<std::uint8_t> nearest(values.all().size());
            scales.resize(nearest.size() / codec.groupSize);
            offsets.resize(scales.size());
            codec.encode(values.all(), values.cols, &importance[firstCol], blocks.data());
            codec.unpack(blocks.data(), nearest.span(), scales.data(), offsets.data());
            for (std::size_t i = 0; i < rows.size(); ++i) {
                std::copy_n(&blocks[i * size], size,
                            &out[rows[i] * matrix.rowSize() + firstCol / codec.blockSize * codec.blockBytes]);
            }
            return RoundingGrid{levels, codec.groupSize, firstCol, scales, offsets};
        };
        std::vector<std::uint8_t> codes = roundBand(Matrix::ofRows(source, first, count), first, feedback, search);
        std::ranges::transform(codes, codes.begin(), [&](std::uint8_t level) { return codeOfLevel[level]; });
        codec.setCodes(codes, out.data());
    };
    const Bytes bytes = spoolBands(
        spool, source.count() / matrix.cols(), bandRowsOf(feedback),
        [&](std::size_t rows) { return rows * matrix.rowSize(); }, make);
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

Tensor reroundEncoding(const Tensor& source, const Tensor& quantized, const Feedback& feedback,
                       const std::shared_ptr<SpoolFile>& spool) {
    Quantized weight = *quantized.quantized;
    Encoding& encoding = weight.encoding;
    for (Grid* grid : {&encoding.scales, encoding.zeros ? &*encoding.zeros : nullptr}) {
        if (grid) {
            const auto copy = [&](std::size_t first, std::size_t /*rows*/, std::span<std::byte> out) {
                grid->bytes.read(grid->sizeOf(first), out);
            };
            replaceBytes(weight, *grid,
                         spoolBands(spool, encoding.scaleRows(), bandRowsOf(feedback),
                                    std::bind_front(&Grid::sizeOf, grid), copy));
        }
    }
    const std::span exact = representableValues(quantized.dtype);
    const std::vector<float> levels(exact.begin(), exact.end());
    float divisor = 1;
    if (encoding.divisor) {
        encoding.divisor->read({0, 0, 1, 1}, {&divisor, 1});
    }
    const auto make = [&](std::size_t first, std::size_t count, std::span<std::byte> out) {
        const std::size_t groups = encoding.scaleCols();
        std::vector<float> scales;
        std::vector<float> offsets;
        const auto read = [&](std::span<const std::size_t> rows, std::size_t /*firstCol*/, const Matrix& /*values*/) {
            scales.resize(rows.size() * groups);
            offsets.assign(scales.size(), 0);
            for (std::size_t i = 0; i < rows.size(); ++i) {
                const Rect ofRow{(first + rows[i]) / encoding.blockRows, 0, 1, groups};
                encoding.scales.read(ofRow, std::span(scales).subspan(i * groups, groups));
                if (encoding.zeros) {
                    encoding.zeros->read(ofRow, std::span(offsets).subspan(i * groups, groups));
                }
            }
            std::ranges::transform(scales, scales.begin(), [&](float scale) { return scale / divisor; });
            std::ranges::transform(offsets, scales, offsets.begin(),
                                   [](float zero, float scale) { return -zero * scale; });
            return RoundingGrid{levels, encoding.blockCols, 0, scales, offsets};
        };
        const Matrix values = Matrix::ofRows(source, first, count);
        const std::vector<std::uint8_t> indexes = roundBand(values, first, feedback, read);
        std::ranges::transform(indexes, values.data, [&](std::uint8_t index) { return levels[index]; });
        encoding.codes.encode(values.all(), encoding.cols, out);
    };
    replaceBytes(
        weight, encoding.codes,
        spoolBands(spool, encoding.rows, bandRowsOf(feedback), std::bind_front(&Grid::sizeOf, &encoding.codes), make));
    encoding.grain = 0;
    return withQuantized(quantized, quantized.dtype, std::move(weight));
}

} // namespace

Tensor reround(const Tensor& source, const Tensor& quantized, const Feedback& feedback,
               const std::shared_ptr<SpoolFile>& spool) {
    return (blocksOf(quantized) ? reroundBlocks : reroundEncoding)(source, quantized, feedback, spool);
}

} // namespace ingot
