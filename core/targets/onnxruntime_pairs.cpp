#include "core/targets/onnxruntime_pairs.h"

#include "core/io/banded_source.h"
#include "core/io/job.h"
#include "core/io/once.h"
#include "core/kernels/ranges.h"
#include "core/quant/band.h"

#include <algorithm>

namespace ingot::onnx {
namespace {

/// The scales of one matrix, which are fitted when first needed.
class PairedFit {
public:
    PairedFit(Tensor matrix, Encoding layout, const QuantizeOptions& options)
        : matrix_(std::move(matrix)), layout_(std::move(layout)), observer_(options.observer),
          fitter_(options.scheme, layout_.scales.dtype, false, 1) {}

    /// Even, so that no pair spans two bands.
    [[nodiscard]] std::uint64_t bandRows() const { return roundUp(divideUp(1 << 17, layout_.cols), 2); }

    void makeCodes(std::size_t band, std::span<std::byte> out) {
        const Scales& all = scales();
        Band(matrix_, layout_, rectOf(band), true)
            .encode(all, fitter_.levels(), out.data(), layout_.cols, layout_.cols);
    }

    void makeScales(std::size_t /*band*/, std::span<std::byte> out) {
        layout_.scales.encode(scales().stored, layout_.scaleCols(), out);
    }

private:
    [[nodiscard]] Rect rectOf(std::size_t band) const {
        const std::uint64_t first = band * bandRows();
        return {first, 0, std::min(bandRows(), layout_.rows - first), layout_.cols};
    }

    const Scales& scales() {
        once_([&] {
            Ranges all(layout_.blockCount());
            std::mutex mutex;
            parallelFor(divideUp(layout_.rows, bandRows()), [&](std::size_t band) {
                const Rect rect = rectOf(band);
                const Ranges some = rangesOf(rect);
                const std::uint64_t first = layout_.blockRows == 1 ? rect.row : 0;
                const std::scoped_lock lock(mutex);
                kernels::extendRanges(some.low, 1, &all.low[first], &all.high[first]);
                kernels::extendRanges(some.high, 1, &all.low[first], &all.high[first]);
            });
            scales_ = fitter_.minMax(all);
        });
        return scales_;
    }

    /// For each channel that a band touches, the range of its values and of the sums of its pairs.
    [[nodiscard]] Ranges rangesOf(const Rect& rect) const {
        const Scratch<float> values(rect.count());
        StoredFloats(matrix_, rect.row * rect.cols, rect.count()).widen(values.span());
        if (observer_) {
            observer_->observe(kernels::FloatSpan(values.span()));
        }
        const bool byRow = layout_.blockRows == 1;
        Ranges ranges(byRow ? rect.rows : rect.cols);
        const Scratch<float> sums(byRow ? rect.cols / 2 : rect.cols);
        for (std::size_t row = 0; row < rect.rows; ++row) {
            const std::span<float> line = values.span().subspan(row * rect.cols, rect.cols);
            const auto extend = [&](std::span<const float> numbers) {
                const std::size_t first = byRow ? row : 0;
                kernels::extendRanges(numbers, byRow ? numbers.size() : 1, &ranges.low[first], &ranges.high[first]);
            };
            extend(line);
            if (byRow) {
                for (std::size_t pair = 0; pair < sums.size(); ++pair) {
                    sums[pair] = line[2 * pair] + line[2 * pair + 1];
                }
                extend(sums.span());
            } else if (row % 2 == 1) {
                std::ranges::transform(line, std::span(&values[(row - 1) * rect.cols], line.size()), sums.data(),
                                       std::plus());
                extend(sums.span());
            }
        }
        return ranges;
    }

    Tensor matrix_;
    Encoding layout_;
    RangeObserverPtr observer_;
    Fitter fitter_;
    Once once_;
    Scales scales_;
};

class PairedPart final : public BandedSource {
public:
    using Make = void (PairedFit::*)(std::size_t, std::span<std::byte>);

    PairedPart(Part part, std::shared_ptr<PairedFit> fit, Make make)
        : BandedSource(std::array{part}), fit_(std::move(fit)), make_(make) {}

    void makeBand(std::size_t band, const Shares& shares) const override { ((*fit_).*make_)(band, shares.front()); }

private:
    std::shared_ptr<PairedFit> fit_;
    Make make_;
};

} // namespace

Encoding quantizeInBoundedPairs(const Tensor& matrix, Encoding layout, const QuantizeOptions& options) {
    const auto fit = std::make_shared<PairedFit>(matrix, layout, options);
    const auto part = [&](std::uint64_t size, std::uint64_t bandSize, PairedPart::Make make) {
        return Bytes(std::make_shared<PairedPart>(BandedSource::Part{size, bandSize}, fit, make));
    };
    const std::uint64_t scalesSize = layout.scales.sizeOf(layout.stackedScaleRows());
    layout.grain = fit->bandRows() * layout.cols;
    layout.isMadeOnDemand = true;
    layout.codes.bytes = part(matrix.count(), layout.grain, &PairedFit::makeCodes);
    layout.scales.bytes = part(scalesSize, scalesSize, &PairedFit::makeScales);
    return layout;
}

} // namespace ingot::onnx
