#include "core/model/transposed.h"

#include "core/io/banded_source.h"
#include "core/io/error.h"
#include "core/io/scratch.h"
#include "core/kernels/elements.h"
#include "core/kernels/transpose.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ingot {
namespace {

constexpr std::uint64_t wordBits = 32;
constexpr std::uint64_t wordSize = 4;

/// Stacked matrices of 32-bit words.
struct Words {
    std::uint64_t batches;
    std::uint64_t rows;
    std::uint64_t cols;
    std::function<void(const Rect&, std::span<std::byte>)> read;

    /// Each row is a read of its own, so many columns are transposed at once.
    [[nodiscard]] std::uint64_t bandCols() const {
        const std::uint64_t bandWords = std::clamp<std::uint64_t>(64 * rows, 1 << 20, 1 << 22);
        const std::uint64_t fitting = std::max<std::uint64_t>(bandWords / rows, 1);
        return fitting >= cols ? cols : std::bit_floor(fitting);
    }
};

class TransposedSource final : public BandedSource {
public:
    explicit TransposedSource(Words words)
        : BandedSource(std::array{
              Part{words.batches * words.cols * words.rows * wordSize, words.bandCols() * words.rows * wordSize}}),
          words_(std::move(words)) {}

    void makeBand(std::size_t band, const Shares& shares) const override {
        std::uint64_t stackedCol = band * words_.bandCols();
        for (std::span<std::byte> out = shares.front(); !out.empty();) {
            const std::uint64_t col = stackedCol % words_.cols;
            const Rect rect{stackedCol / words_.cols * words_.rows, col, words_.rows,
                            std::min(words_.cols - col, out.size() / wordSize / words_.rows)};
            const Scratch<std::uint32_t> stored(rect.count());
            words_.read(rect, stored.bytes());
            kernels::transpose(stored.bytes().data(), rect.rows, rect.cols, out.data());
            out = out.subspan(stored.bytes().size());
            stackedCol += rect.cols;
        }
    }

private:
    Words words_;
};

/// Scales or zero points. Where the columns name their blocks, each column gets its own: those that one transposed row
/// needs would otherwise lie anywhere.
Grid transposedNumbers(const Encoding& stored, const Grid& grid) {
    const std::uint64_t blocks = stored.scaleCols();
    const auto read = [grid, blocks, named = stored.blockOfCol](const Rect& rect, std::span<std::byte> bytes) {
        const std::span out(reinterpret_cast<float*>(bytes.data()), rect.count());
        if (named.empty()) {
            grid.read(rect, out);
            return;
        }
        const std::uint64_t step = divideUp(1 << 16, blocks);
        const Scratch<float> numbers(step * blocks);
        for (std::uint64_t row = 0; row < rect.rows; ++row) {
            if (const std::uint64_t rows = std::min(step, rect.rows - row); row % step == 0) {
                grid.read({rect.row + row, 0, rows, blocks}, numbers.span().first(rows * blocks));
            }
            kernels::lookUp(numbers.span().subspan(row % step * blocks, blocks), &named[rect.col],
                            out.subspan(row * rect.cols, rect.cols));
        }
    };
    const Words floats{stored.sharedScales ? 1 : stored.batches, stored.scaleRows(),
                       stored.blockOfCol.empty() ? blocks : stored.cols, read};
    return {.bytes = Bytes(std::make_shared<TransposedSource>(floats)), .pitch = floats.rows};
}

Tensor withEncoding(const Tensor& tensor, const Encoding& encoding) {
    return withQuantized({.name = tensor.name,
                          .shape = {encoding.batches, encoding.rows, encoding.cols},
                          .sharedNotes = tensor.sharedNotes},
                         tensor.dtype, {.floatType = tensor.valueType(), .encoding = encoding});
}

} // namespace

Encoding transposed(const Encoding& stored) {
    Encoding result = stored;
    std::swap(result.rows, result.cols);
    result.blockRows = stored.blockOfCol.empty() ? stored.blockCols : 1;
    result.blockCols = stored.blockRows;
    result.blockOfCol = std::exchange(result.blockOfRow, {});
    if (stored.batches * stored.rows * stored.cols == 0) {
        return result;
    }

    const Grid& codes = stored.codes;
    const auto bits = static_cast<std::uint64_t>(codes.bits());
    const bool isDown = codes.packing == Packing::DownWords;
    if ((isDown ? stored.rows : codes.pitch) * bits % wordBits != 0 ||
        (stored.batches > 1 && codes.pitch != stored.cols)) {
        fail("its codes do not fill whole words");
    }
    if (constexpr std::uint64_t longest = std::uint64_t{1} << 24; stored.rows > longest) {
        fail("its rows are too long to read in bounded memory");
    }
    const Words words{stored.batches, isDown ? stored.rows * bits / wordBits : stored.rows,
                      isDown ? stored.cols : codes.pitch * bits / wordBits, std::bind_front(&Grid::readWords, codes)};
    result.codes.bytes = Bytes(std::make_shared<TransposedSource>(words));
    result.codes.packing = isDown ? Packing::LowFirst : Packing::DownWords;
    result.codes.pitch = stored.rows;
    result.scales = transposedNumbers(stored, stored.scales);
    if (stored.zeros) {
        result.zeros = transposedNumbers(stored, *stored.zeros);
    }
    result.grain = words.bandCols() * words.rows * wordBits / bits;
    result.transposeOf = std::make_shared<const Encoding>(stored);
    return result;
}

bool isTransposed(const Tensor& tensor) {
    return tensor.quantized && tensor.quantized->encoding.transposeOf;
}

Tensor inStoredOrder(const Tensor& tensor) {
    return withEncoding(tensor, *tensor.quantized->encoding.transposeOf);
}

std::optional<Tensor> transposedColumns(const Tensor& matrix, std::uint64_t first, std::uint64_t count) {
    if (!isTransposed(matrix)) {
        return std::nullopt;
    }
    Encoding some = *matrix.quantized->encoding.transposeOf;
    if (some.batches > 1 || some.blockRows > 1 || !some.blockOfRow.empty()) {
        return std::nullopt;
    }
    some.rows = count;
    std::vector grids{&some.codes, &some.scales};
    if (some.zeros) {
        grids.push_back(&*some.zeros);
    }
    for (Grid* grid : grids) {
        if (grid->nested || grid->sizeOf(8) != 8 * grid->sizeOf(1) || grid->packing == Packing::DownWords) {
            return std::nullopt;
        }
        grid->bytes = grid->bytes.slice(grid->sizeOf(first), grid->sizeOf(count));
    }
    return withEncoding(matrix, transposed(some));
}

} // namespace ingot
