#include "core/quant/quantize.h"

#include "core/io/banded_source.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/once.h"
#include "core/model/values.h"
#include "core/quant/band.h"

#include <algorithm>
#include <cstring>

namespace ingot {
namespace {

/// Whether blocks reach across bands, so that their scales need a pass of their own before any code is known.
bool spansBands(const Encoding& layout) {
    return layout.blockRows > 128 ||
           (layout.batches > 1 && (layout.sharedScales || layout.rows % layout.blockRows != 0));
}

/// The fewest rows that hold whole blocks and end on a byte in every part.
std::uint64_t leastBandRows(const Encoding& layout) {
    const auto endsOnByte = [](const Grid& grid) {
        return grid.packing != Packing::DownWords && grid.pitch * static_cast<std::uint64_t>(grid.bits()) % 8 == 0;
    };
    const bool aligned = endsOnByte(layout.codes) && (!layout.zeros || endsOnByte(*layout.zeros));
    return (spansBands(layout) ? 1 : layout.blockRows) * (aligned ? 1 : 8);
}

std::uint64_t chooseBandRows(const Tensor& source, const Encoding& layout, Fit fit) {
    std::uint64_t rows = divideUp(std::max<std::uint64_t>(sequentialGrain(source), 1 << 17), layout.cols);
    if (layout.transposed) {
        // Each row of the source is a read of its own, so take many columns at once.
        rows = std::clamp<std::uint64_t>((std::uint64_t{1} << 21) / layout.cols, 1, std::max<std::uint64_t>(rows, 512));
    } else if (fit == Fit::Search && layout.cols <= 1 << 17) {
        rows = roundUp(rows, 16); // The search gives each row a lane.
    }
    return roundUp(rows, leastBandRows(layout));
}

std::string encodeGrid(const Grid& grid, std::span<const float> numbers, std::uint64_t cols) {
    std::string bytes(grid.sizeOf(numbers.size() / cols), '\0');
    grid.encode(numbers, cols, std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

/// Quantizes one tensor band by band, and holds what takes a pass over all of it.
class Quantizer {
public:
    Quantizer(Tensor source, Encoding layout, QuantizeOptions options)
        : source_(std::move(source)), layout_(std::move(layout)), options_(std::move(options)) {}

    /// The shares are the codes and then, unless blocks span bands, the scales and any zero points.
    void makeBand(std::size_t index, std::span<const std::span<std::byte>> shares) {
        const Fitter fitter = makeFitter();
        if (spansBands(layout_)) {
            const Scales& scales = spanningScales();
            readBand(index).encode(scales, fitter.levels(), shares[0]);
            return;
        }
        Band band = readBand(index);
        Ranges ranges(band.blockCount());
        band.extendRanges(ranges);
        const Scales scales = fit(
            fitter, ranges, [&](auto candidates, auto errors) { band.addErrors(candidates, fitter.levels(), errors); });
        band.encode(scales, fitter.levels(), shares[0]);
        layout_.scales.encode(scales.stored, layout_.scaleCols(), shares[1]);
        if (layout_.zeros) {
            layout_.zeros->encode(scales.zeros, layout_.scaleCols(), shares[2]);
        }
    }

    const Scales& spanningScales() {
        scalesOnce_([&] { spanningScales_ = fitSpanning(); });
        return spanningScales_;
    }

    float divisor() {
        return layout_.divisor
                   ? Fitter::divisorFor(options_.sharedMagnitude->get(), options_.scheme, layout_.scales.dtype)
                   : 1;
    }

private:
    Fitter makeFitter() { return {options_.scheme, layout_.scales.dtype, options_.signedScales, divisor()}; }

    [[nodiscard]] Band readBand(std::size_t index) const {
        return {source_, layout_, index, spansBands(layout_), options_.gauge.get()};
    }

    [[nodiscard]] Scales fit(const Fitter& fitter, const Ranges& ranges, const Fitter::Measure& measure) const {
        return options_.fit == Fit::Search ? fitter.search(ranges, measure) : fitter.minMax(ranges);
    }

    /// Sums a value over all bands. The lanes are fixed, so the result does not depend on the threads.
    template <typename Sum, typename Add, typename Merge>
    void sumBands(const Sum& none, const Add& add, const Merge& merge) const {
        const std::size_t bands = divideUp(layout_.batches * layout_.rows, layout_.bandRows);
        std::vector<Sum> lanes(std::min<std::size_t>(bands, 16), none);
        parallelFor(lanes.size(), [&](std::size_t lane) {
            for (std::size_t index = bands * lane / lanes.size(); index < bands * (lane + 1) / lanes.size(); ++index) {
                Job::current().throwIfCancelled();
                Band band = readBand(index);
                add(band, lanes[lane]);
            }
        });
        std::ranges::for_each(lanes, merge);
    }

    Scales fitSpanning() {
        const Fitter fitter = makeFitter();
        Ranges ranges(layout_.stackedScaleRows() * layout_.scaleCols());
        sumBands(
            ranges, [](Band& band, Ranges& lane) { band.extendRanges(lane); },
            [&](const Ranges& lane) {
                kernels::extendRanges(lane.low, 1, ranges.low.data(), ranges.high.data());
                kernels::extendRanges(lane.high, 1, ranges.low.data(), ranges.high.data());
            });
        return fit(fitter, ranges, [&](std::span<const Scales> candidates, std::span<float> errors) {
            const std::vector<float> none(errors.size());
            sumBands(
                none, [&](Band& band, std::vector<float>& lane) { band.addErrors(candidates, fitter.levels(), lane); },
                [&](const std::vector<float>& lane) {
                    std::ranges::transform(errors, lane, errors.begin(), std::plus());
                });
        });
    }

    Tensor source_;
    Encoding layout_;
    QuantizeOptions options_;
    Once scalesOnce_;
    Scales spanningScales_;
};

using QuantizerPtr = std::shared_ptr<Quantizer>;

class BandParts final : public BandedSource {
public:
    BandParts(QuantizerPtr quantizer, std::vector<Part> parts)
        : BandedSource(std::move(parts)), quantizer_(std::move(quantizer)) {}

    void makeBand(std::size_t band, std::span<const std::span<std::byte>> shares) const override {
        quantizer_->makeBand(band, shares);
    }

private:
    QuantizerPtr quantizer_;
};

/// A small part that is made whole when it is first read.
class WholePart final : public ByteSource {
public:
    WholePart(std::uint64_t size, std::function<std::string()> make) : size_(size), make_(std::move(make)) {}

    [[nodiscard]] std::uint64_t size() const override { return size_; }
    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        once_([&] { content_ = make_(); });
        std::memcpy(out.data(), content_.data() + offset, out.size());
    }

private:
    std::uint64_t size_;
    std::function<std::string()> make_;
    mutable Once once_;
    mutable std::string content_;
};

void attachWhole(Grid& grid, std::uint64_t rows, std::uint64_t cols,
                 const std::function<std::vector<float>()>& numbers) {
    grid.bytes =
        Bytes(std::make_shared<WholePart>(grid.sizeOf(rows), [=] { return encodeGrid(grid, numbers(), cols); }));
}

} // namespace

float SharedMagnitude::get() {
    once_([&] {
        // This pass is not the caller's progress, so it is added to the total too.
        Extent extent;
        for (const Tensor& tensor : tensors_) {
            Job::current().extend(tensor.count());
            extent.merge(measureExtent(tensor));
        }
        magnitude_ = static_cast<float>(extent.magnitude());
    });
    return magnitude_;
}

std::string whyTooWide(const Encoding& layout) {
    constexpr std::uint64_t largestBand = std::uint64_t{1} << 23;
    constexpr std::uint64_t mostHeldScales = std::uint64_t{1} << 20;
    Encoding completed = layout;
    completed.complete();
    const bool fits = roundUp(layout.cols, layout.blockCols) <= largestBand / leastBandRows(completed) &&
                      (!spansBands(layout) || layout.stackedScaleRows() * layout.scaleCols() <= mostHeldScales);
    return fits ? "" : "its rows are too long to quantize in bounded memory";
}

Encoding quantize(const Tensor& source, Encoding layout, const QuantizeOptions& options) {
    layout.complete();
    if (source.count() == 0 || source.count() != layout.batches * layout.rows * layout.cols ||
        (layout.transposed && layout.batches > 1)) {
        fail("{}: its shape cannot be quantized", source.name);
    }
    layout.bandRows = chooseBandRows(source, layout, options.fit);
    QuantizeOptions own = options;
    if (layout.divisor && !own.sharedMagnitude) {
        own.sharedMagnitude = std::make_shared<SharedMagnitude>(std::vector{source});
    }
    const auto quantizer = std::make_shared<Quantizer>(source, layout, std::move(own));

    const std::uint64_t scaleRows = layout.stackedScaleRows();
    std::vector<Grid*> banded{&layout.codes};
    std::vector<BandedSource::Part> parts{
        {layout.codes.sizeOf(layout.batches * layout.rows), layout.codes.sizeOf(layout.bandRows)}};
    const auto attach = [&](Grid& grid, std::vector<float> Scales::* numbers) {
        if (spansBands(layout)) {
            attachWhole(grid, scaleRows, layout.scaleCols(), [=] { return quantizer->spanningScales().*numbers; });
        } else {
            banded.push_back(&grid);
            parts.push_back({grid.sizeOf(scaleRows), grid.sizeOf(layout.bandRows / layout.blockRows)});
        }
    };
    attach(layout.scales, &Scales::stored);
    if (layout.zeros) {
        attach(*layout.zeros, &Scales::zeros);
    }
    if (layout.divisor) {
        attachWhole(*layout.divisor, 1, 1, [=] { return std::vector{quantizer->divisor()}; });
    }
    const auto bands = std::make_shared<BandParts>(quantizer, std::move(parts));
    for (std::size_t part = 0; part < banded.size(); ++part) {
        banded[part]->bytes = Bytes(bands).slice(bands->partOffset(part), bands->partSize(part));
    }
    return layout;
}

} // namespace ingot
