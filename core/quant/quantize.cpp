#include "core/quant/quantize.h"

#include "core/io/banded_source.h"
#include "core/io/error.h"
#include "core/kernels/transpose.h"
#include "core/model/tiling.h"
#include "core/quant/quantizer.h"

#include <cstring>

namespace ingot {
namespace {

using QuantizerPtr = std::shared_ptr<Quantizer>;
using Parts = std::vector<BandedSource::Part>;

/// The codes and then, unless blocks span bands, the scales and any zero points.
std::vector<Grid*> bandedGrids(Encoding& layout) {
    std::vector grids{&layout.codes, &layout.scales, layout.zeros ? &*layout.zeros : nullptr};
    grids.resize(spansBands(layout) ? 1 : grids.size() - (layout.zeros ? 0 : 1));
    return grids;
}

/// Gives the banded grids their bytes, from a source that is made of their parts and the other arguments.
template <typename Source, typename... Arguments>
void attachBands(Encoding& layout, std::uint64_t bandRows, Arguments&&... arguments) {
    const std::vector<Grid*> grids = bandedGrids(layout);
    Parts parts{{layout.codes.sizeOf(layout.batches * layout.rows), layout.codes.sizeOf(bandRows)}};
    for (const Grid* grid : std::span(grids).subspan(1)) {
        parts.push_back({grid->sizeOf(layout.stackedScaleRows()), grid->sizeOf(bandRows / layout.blockRows)});
    }
    const auto bands = std::make_shared<Source>(parts, std::forward<Arguments>(arguments)...);
    for (std::size_t part = 0; part < grids.size(); ++part) {
        grids[part]->bytes = Bytes(bands).slice(bands->partOffset(part), bands->partSize(part));
    }
}

void encodeScales(const Encoding& layout, const Scales& scales, const BandedSource::Shares& shares) {
    layout.scales.encode(scales.stored, layout.scaleCols(), shares[1]);
    if (layout.zeros) {
        layout.zeros->encode(scales.zeros, layout.scaleCols(), shares[2]);
    }
}

/// Each band is some of the source's rows.
class RowBands final : public BandedSource {
public:
    RowBands(const Parts& parts, std::uint64_t bandsInARow, QuantizerPtr quantizer)
        : BandedSource(parts, bandsInARow), quantizer_(std::move(quantizer)) {}

    void makeBand(std::size_t band, const Shares& shares) const override {
        const Encoding& layout = quantizer_->layout();
        const Rect rect = quantizer_->band(band);
        Scales scales;
        layout.codes.fill(rect.rows, shares[0], [&](std::span<std::byte> codes) {
            scales = quantizer_->quantize(rect, codes, layout.codes.pitch);
        });
        if (partCount() > 1) {
            encodeScales(layout, scales, shares);
        }
    }

private:
    QuantizerPtr quantizer_;
};

/// Each band is some of the source's columns. They are quantized as they lie, with their codes packed down the columns,
/// and only those words are transposed.
class ColumnBands final : public BandedSource {
public:
    ColumnBands(const Parts& parts, Encoding stored, std::uint64_t bandCols, QuantizerPtr quantizer)
        : BandedSource(parts), stored_(std::move(stored)), bandCols_(bandCols), quantizer_(std::move(quantizer)) {}

    void makeBand(std::size_t band, const Shares& shares) const override {
        const std::uint64_t firstCol = band * bandCols_;
        const std::uint64_t cols = std::min(bandCols_, stored_.rows - firstCol);
        const Grid down{.dtype = stored_.codes.dtype, .pitch = cols, .packing = Packing::DownWords};
        const Scratch<std::byte> words(shares[0].size());
        Scales all;
        // All of a transposed source's columns would be transposed again for each band.
        const QuantizerPtr own = quantizer_->ofTransposedColumns(firstCol, cols);
        Quantizer& quantizer = own ? *own : *quantizer_;
        const std::uint64_t step = quantizer.bandRows(cols);
        for (std::uint64_t row = 0; row < stored_.cols; row += step) {
            Job::current().throwIfCancelled();
            const Rect rect{row, own ? 0 : firstCol, std::min(step, stored_.cols - row), cols};
            const std::uint64_t paddedRows = roundUp(rect.rows, stored_.blockCols);
            down.fill(paddedRows, words.span().subspan(down.sizeOf(row), down.sizeOf(paddedRows)),
                      [&](std::span<std::byte> codes) {
                          const Scales scales = quantizer.quantize(rect, codes, cols);
                          padWithZeros(codes.subspan(rect.count()), scales, cols);
                          all.stored.insert(all.stored.end(), scales.stored.begin(), scales.stored.end());
                          all.zeros.insert(all.zeros.end(), scales.zeros.begin(), scales.zeros.end());
                      });
        }
        kernels::transpose(words.data(), words.size() / sizeof(std::uint32_t) / cols, cols, shares[0].data());
        Scales byColumn(all.stored.size(), !all.zeros.empty());
        for (const auto numbers : {&Scales::stored, &Scales::zeros}) {
            kernels::transpose(std::as_bytes(std::span(all.*numbers)).data(), (all.*numbers).size() / cols, cols,
                               std::as_writable_bytes(std::span(byColumn.*numbers)).data());
        }
        encodeScales(stored_, byColumn, shares);
    }

private:
    /// Fills out the last row of blocks with the code of zero.
    void padWithZeros(std::span<std::byte> codes, const Scales& scales, std::size_t cols) const {
        for (std::size_t i = 0; i < codes.size(); ++i) {
            const float zero = scales.zeros.empty() ? 0 : scales.zeros[scales.zeros.size() - cols + i % cols];
            codes[i] = static_cast<std::byte>(static_cast<int>(zero - stored_.codes.bias));
        }
    }

    Encoding stored_;
    std::uint64_t bandCols_;
    QuantizerPtr quantizer_;
};

/// A small grid that is made whole when it is first read.
class WholeGrid final : public ByteSource {
public:
    WholeGrid(Grid grid, std::uint64_t rows, std::uint64_t cols, std::function<std::vector<float>()> numbers)
        : grid_(std::move(grid)), rows_(rows), cols_(cols), numbers_(std::move(numbers)) {}

    [[nodiscard]] std::uint64_t size() const override { return grid_.sizeOf(rows_); }
    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        once_([&] {
            content_.resize(size());
            grid_.encode(numbers_(), cols_, content_);
        });
        std::memcpy(out.data(), &content_[offset], out.size());
    }

private:
    Grid grid_;
    std::uint64_t rows_;
    std::uint64_t cols_;
    std::function<std::vector<float>()> numbers_;
    mutable Once once_;
    mutable std::vector<std::byte> content_;
};

void attachWhole(Grid& grid, std::uint64_t rows, std::uint64_t cols, std::function<std::vector<float>()> numbers) {
    grid.bytes = Bytes(std::make_shared<WholeGrid>(grid, rows, cols, std::move(numbers)));
}

QuantizerPtr quantizerFor(const Tensor& source, const Encoding& layout, const QuantizeOptions& options) {
    if (source.count() == 0 || source.count() != layout.batches * layout.rows * layout.cols) {
        fail("{}: its shape cannot be quantized", source.name);
    }
    return std::make_shared<Quantizer>(source, layout, options);
}

Encoding inRowBands(const Tensor& source, const QuantizerPtr& quantizer) {
    Encoding encoding = quantizer->layout();
    const std::uint64_t bandRows = quantizer->bandRows(encoding.cols);
    const std::uint64_t bandsInARow = divideUp(Tiling(source).runSize(), bandRows * encoding.cols);
    encoding.grain = bandsInARow * bandRows * encoding.cols;
    encoding.isMadeOnDemand = true;
    attachBands<RowBands>(encoding, bandRows, bandsInARow, quantizer);
    if (spansBands(encoding)) {
        attachWhole(encoding.scales, encoding.stackedScaleRows(), encoding.scaleCols(),
                    [=] { return quantizer->spanningScales().stored; });
        if (encoding.zeros) {
            attachWhole(*encoding.zeros, encoding.stackedScaleRows(), encoding.scaleCols(),
                        [=] { return quantizer->spanningScales().zeros; });
        }
    }
    if (encoding.divisor) {
        attachWhole(*encoding.divisor, 1, 1, [=] { return std::vector{quantizer->divisor()}; });
    }
    return encoding;
}

} // namespace

std::string whyTooWide(const Encoding& layout) {
    // In elements. Of a band whose blocks are one column wide, only the codes are held all at once.
    const std::uint64_t largestBand = std::uint64_t{1} << (layout.blockCols == 1 && !spansBands(layout) ? 26 : 23);
    constexpr std::uint64_t mostHeldScales = std::uint64_t{1} << 20;
    const bool fits = roundUp(layout.cols, layout.blockCols) <= largestBand / leastBandRows(layout) &&
                      (!spansBands(layout) || layout.blockCount() <= mostHeldScales);
    return fits ? "" : "its rows are too long to quantize in bounded memory";
}

Encoding quantize(const Tensor& source, Encoding layout, const QuantizeOptions& options) {
    layout.complete();
    return inRowBands(source, quantizerFor(source, layout, options));
}

Encoding logicalLayoutOf(const Encoding& stored) {
    Encoding logical{.rows = stored.cols,
                     .cols = stored.rows,
                     .blockRows = stored.blockCols,
                     .codes = {.dtype = stored.codes.dtype, .packing = Packing::DownWords, .bias = stored.codes.bias},
                     .scales = {.dtype = stored.scales.dtype},
                     .zeros = stored.zeros ? std::optional(Grid{.dtype = DType::I8}) : std::nullopt};
    logical.complete();
    return logical;
}

Transposed quantizeTransposed(const Tensor& source, Encoding stored, const QuantizeOptions& options) {
    stored.complete();
    const Encoding logical = logicalLayoutOf(stored);
    if (spansBands(logical) || stored.batches > 1 || stored.blockRows > 1 || stored.blockCols % 8 != 0 ||
        stored.codes.pitch != stored.scaleCols() * stored.blockCols) {
        fail("{}: its blocks cannot be stored transposed", source.name);
    }
    const QuantizerPtr quantizer = quantizerFor(source, logical, options);

    // Each of the source's rows is a read of its own, so a band takes many columns.
    constexpr std::uint64_t bandSize = std::uint64_t{1} << 23;
    constexpr std::uint64_t widest = 4096;
    const std::uint64_t bandCols =
        roundUp(std::clamp<std::uint64_t>(bandSize / stored.cols, 1, widest), leastBandRows(stored));
    attachBands<ColumnBands>(stored, bandCols, stored, bandCols, quantizer);
    return {inRowBands(source, quantizer), std::move(stored)};
}

} // namespace ingot
