#include "core/model/transposed.h"

#include "core/io/banded_source.h"
#include "core/io/error.h"
#include "core/io/scratch.h"
#include "core/kernels/transpose.h"

#include <algorithm>
#include <bit>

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

    /// Each row is a read of its own, so many columns are turned at once.
    [[nodiscard]] std::uint64_t bandCols() const {
        constexpr std::uint64_t bandWords = std::uint64_t{1} << 20;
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

Grid transposedNumbers(const Encoding& stored, const Grid& grid) {
    const Words floats{stored.sharedScales ? 1 : stored.batches, stored.scaleRows(), stored.scaleCols(),
                       [grid](const Rect& rect, std::span<std::byte> out) {
                           grid.read(rect, {reinterpret_cast<float*>(out.data()), rect.count()});
                       }};
    return {.bytes = Bytes(std::make_shared<TransposedSource>(floats)), .pitch = floats.rows};
}

} // namespace

Encoding transposed(const Encoding& stored) {
    Encoding turned = stored;
    std::swap(turned.rows, turned.cols);
    std::swap(turned.blockRows, turned.blockCols);
    std::swap(turned.blockOfRow, turned.blockOfCol);
    if (stored.batches * stored.rows * stored.cols == 0) {
        return turned;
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
    turned.codes.bytes = Bytes(std::make_shared<TransposedSource>(words));
    turned.codes.packing = isDown ? Packing::LowFirst : Packing::DownWords;
    turned.codes.pitch = stored.rows;
    turned.scales = transposedNumbers(stored, stored.scales);
    if (stored.zeros) {
        turned.zeros = transposedNumbers(stored, *stored.zeros);
    }
    turned.grain = words.bandCols() * words.rows * wordBits / bits;
    return turned;
}

} // namespace ingot
