#include "core/quant/quantizer.h"

#include "core/io/job.h"
#include "core/io/per_thread.h"
#include "core/kernels/ranges.h"
#include "core/kernels/transpose.h"
#include "core/model/transposed.h"

#include <algorithm>
#include <numeric>

namespace ingot {
namespace {

/// In elements. A usual band stays in a core's cache; one that must be far larger is worked through in pieces.
constexpr std::uint64_t usualBand = std::uint64_t{1} << 17;
constexpr std::uint64_t largestPiece = std::uint64_t{1} << 21;

/// Copies rows of `cols` numbers into wider ones, from column `first` on.
void place(std::span<const float> piece, std::size_t cols, std::span<float> whole, std::size_t first,
           std::size_t pitch) {
    for (std::size_t row = 0; row < piece.size() / cols; ++row) {
        std::ranges::copy(piece.subspan(row * cols, cols), &whole[row * pitch + first]);
    }
}

/// All that a layout says before it has bytes.
auto formOf(const Encoding& layout) {
    const auto ofGrid = [](const Grid& grid) { return std::tuple(grid.dtype, grid.pitch, grid.packing, grid.bias); };
    const auto ifAny = [&](const std::optional<Grid>& grid) {
        return grid ? std::optional(ofGrid(*grid)) : std::nullopt;
    };
    return std::tuple(layout.batches, layout.rows, layout.cols, layout.blockRows, layout.blockCols, layout.sharedScales,
                      layout.rotation, ofGrid(layout.codes), ofGrid(layout.scales), ifAny(layout.zeros),
                      ifAny(layout.divisor));
}

/// A hundred thousand experts have three layouts among them.
std::shared_ptr<const Encoding> shared(const Encoding& layout) {
    auto& recent = perThread<std::array<std::shared_ptr<const Encoding>, 4>>();
    auto* const found = std::ranges::find_if(
        recent, [form = formOf(layout)](const auto& other) { return other && formOf(*other) == form; });
    if (found != recent.end()) {
        return *found;
    }
    std::ranges::rotate(recent, recent.end() - 1);
    return recent.front() = std::make_shared<const Encoding>(layout);
}

} // namespace

bool spansBands(const Encoding& layout) {
    const std::uint64_t tallest = layout.blockCols == 1 ? 256 : 128;
    return layout.blockRows > tallest ||
           (layout.batches > 1 && (layout.sharedScales || layout.rows % layout.blockRows != 0));
}

std::uint64_t leastBandRows(const Encoding& layout) {
    const auto rowsToAByte = [](const Grid& grid) -> std::uint64_t {
        return grid.packing != Packing::DownWords && grid.pitch * static_cast<std::uint64_t>(grid.bits()) % 8 == 0 ? 1
                                                                                                                   : 8;
    };
    const std::uint64_t forScales = layout.blockRows * (layout.zeros ? rowsToAByte(*layout.zeros) : 1);
    return std::lcm(rowsToAByte(layout.codes), spansBands(layout) ? 1 : forScales);
}

Quantizer::Quantizer(Tensor source, const Encoding& layout, QuantizeOptions options)
    : source_(std::move(source)), layout_(shared(layout)), options_(std::move(options)),
      spanning_(spansBands(layout) ? std::make_unique<Spanning>() : nullptr) {
    if (layout_->divisor && !options_.sharedMagnitude) {
        options_.sharedMagnitude = std::make_shared<SharedMagnitude>(std::vector{source_});
    }
}

std::uint64_t Quantizer::bandRows(std::uint64_t cols) const {
    // The search may give each row a lane.
    const bool fillsLanes = options_.fit == Fit::Search && layout_->blockCols > 1 && cols <= usualBand;
    return roundUp(roundUp(divideUp(usualBand, cols), fillsLanes ? kernels::stripRuns : 1), leastBandRows(*layout_));
}

Rect Quantizer::band(std::size_t index) const {
    const std::uint64_t rows = bandRows(layout_->cols);
    return {index * rows, 0, std::min(rows, layout_->batches * layout_->rows - index * rows), layout_->cols};
}

std::shared_ptr<Quantizer> Quantizer::ofTransposedColumns(std::uint64_t first, std::uint64_t count) const {
    const std::optional<Tensor> columns = transposedColumns(source_, first, count);
    if (!columns) {
        return nullptr;
    }
    Encoding narrower = *layout_;
    narrower.cols = count;
    return std::make_shared<Quantizer>(*columns, narrower, options_);
}

Scales Quantizer::quantize(const Rect& rect, std::span<std::byte> codes, std::size_t pitch) {
    if (pitch > roundUp(rect.cols, layout_->blockCols)) {
        std::ranges::fill(codes, std::byte{0});
    }
    if (spanning_) {
        const Scales& scales = spanningScales();
        Band(source_, *layout_, rect, true)
            .encode(scales, kernels::Levels(options_.scheme.element()), codes.data(), pitch, pitch);
        return {};
    }
    const std::uint64_t step = roundUp(divideUp(largestPiece, rect.rows), layout_->blockCols);
    if (step >= rect.cols) {
        return quantizeBand(rect, codes.data(), pitch, pitch);
    }

    const std::size_t across = divideUp(rect.cols, layout_->blockCols);
    Scales whole(divideUp(rect.rows, layout_->blockRows) * across, options_.scheme.asymmetric);
    for (std::uint64_t col = 0; col < rect.cols; col += step) {
        Job::current().throwIfCancelled();
        const Rect part{rect.row, rect.col + col, rect.rows, std::min(step, rect.cols - col)};
        const Scales piece = quantizeBand(part, &codes[col], pitch, pitch - col);
        for (const auto numbers : {&Scales::stored, &Scales::effective, &Scales::zeros}) {
            place(piece.*numbers, divideUp(part.cols, layout_->blockCols), whole.*numbers, col / layout_->blockCols,
                  across);
        }
    }
    return whole;
}

const Scales& Quantizer::spanningScales() {
    spanning_->once([&] { spanning_->scales = fitSpanning(); });
    return spanning_->scales;
}

float Quantizer::divisor() {
    return layout_->divisor
               ? Fitter::divisorFor(options_.sharedMagnitude->get(), options_.scheme, layout_->scales.dtype)
               : 1;
}

Fitter Quantizer::makeFitter() {
    return {options_.scheme, layout_->scales.dtype, options_.signedScales, divisor()};
}

Scales Quantizer::fit(const Fitter& fitter, const Ranges& ranges, const Fitter::Measure& measure) const {
    return options_.fit == Fit::Search ? fitter.search(ranges, measure) : fitter.minMax(ranges);
}

Scales Quantizer::quantizeBand(const Rect& rect, std::byte* codes, std::size_t pitch, std::size_t cols) {
    const Fitter fitter = makeFitter();
    Band band(source_, *layout_, rect, false, options_.importance.get());
    Ranges ranges(band.blockCount());
    band.extendRanges(ranges, options_.observer.get());
    Scales scales =
        fit(fitter, ranges, [&](auto candidates, auto errors) { band.addErrors(candidates, fitter.levels(), errors); });
    band.encode(scales, fitter.levels(), codes, pitch, cols);
    return scales;
}

/// Sums a value over all bands. The lanes are fixed, so the result does not depend on the threads.
template <typename Sum, typename Add, typename Merge>
void Quantizer::sumBands(const Sum& none, const Add& add, const Merge& merge) const {
    const std::size_t bands = divideUp(layout_->batches * layout_->rows, bandRows(layout_->cols));
    std::vector<Sum> lanes(std::min<std::size_t>(bands, 16), none);
    parallelFor(lanes.size(), [&](std::size_t lane) {
        for (std::size_t index = bands * lane / lanes.size(); index < bands * (lane + 1) / lanes.size(); ++index) {
            Job::current().throwIfCancelled();
            Band values(source_, *layout_, band(index), true, options_.importance.get());
            add(values, lanes[lane]);
        }
    });
    std::ranges::for_each(lanes, merge);
}

Scales Quantizer::fitSpanning() {
    const Fitter fitter = makeFitter();
    Ranges ranges(layout_->blockCount());
    sumBands(
        ranges, [&](Band& band, Ranges& lane) { band.extendRanges(lane, options_.observer.get()); },
        [&](const Ranges& lane) {
            kernels::extendRanges(lane.low, 1, ranges.low.data(), ranges.high.data());
            kernels::extendRanges(lane.high, 1, ranges.low.data(), ranges.high.data());
        });
    return fit(fitter, ranges, [&](std::span<const kernels::Groups> candidates, std::span<float> errors) {
        const std::vector<float> none(errors.size());
        sumBands(
            none, [&](Band& band, std::vector<float>& lane) { band.addErrors(candidates, fitter.levels(), lane); },
            [&](const std::vector<float>& lane) { std::ranges::transform(errors, lane, errors.begin(), std::plus()); });
    });
}

} // namespace ingot
