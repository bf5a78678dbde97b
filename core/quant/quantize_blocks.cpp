#include "core/quant/quantize_blocks.h"

#include "core/io/banded_source.h"
#include "core/io/scratch.h"
#include "core/model/block_matrix.h"
#include "core/model/values.h"
#include "core/quant/guessed_importance.h"

namespace ingot {
namespace {

class BlockBands final : public BandedSource {
public:
    BlockBands(Part part, Tensor source, const blocks::Codec& codec, const QuantizeOptions& options)
        : BandedSource(std::array{part}), source_(std::move(source)), codec_(codec), importance_(options.importance),
          observer_(options.observer) {}

    void makeBand(std::size_t band, const Shares& shares) const override {
        const std::uint64_t cols = source_.shape.back();
        std::uint64_t first = share(0, band).offset / codec_.blockBytes * codec_.blockSize;
        const Scratch<float> values(shares[0].size() / codec_.blockBytes * codec_.blockSize);
        readValues(source_, first, values.span());
        if (observer_) {
            observer_->observe(kernels::FloatSpan(values.span()));
        }
        if (!importance_) {
            codec_.encodeByGuess(values.span(), cols, guess_.of(source_), shares[0].data());
            return;
        }
        // Each of the stacked matrices has weights of its own.
        const std::uint64_t matrixSize = source_.count() / (importance_->size() / cols);
        for (std::size_t done = 0, count = 0; done < values.size(); done += count, first += count) {
            count = std::min(values.size() - done, matrixSize - first % matrixSize);
            codec_.encode(values.span().subspan(done, count), cols, &(*importance_)[first / matrixSize * cols],
                          &shares[0][done / codec_.blockSize * codec_.blockBytes]);
        }
    }

private:
    Tensor source_;
    const blocks::Codec& codec_;
    std::shared_ptr<const std::vector<float>> importance_;
    GuessedImportance guess_;
    RangeObserverPtr observer_;
};

} // namespace

Tensor quantizeToBlocks(const Tensor& source, const blocks::Codec& codec, const QuantizeOptions& options) {
    // As much as a tile of tiling.h, so that a preview makes each band once.
    constexpr std::uint64_t bandSize = std::uint64_t{1} << 16;
    const std::uint64_t cols = source.shape.back();
    const auto sizeOf = [&](std::uint64_t count) { return count / codec.blockSize * codec.blockBytes; };
    const BandedSource::Part part{sizeOf(source.count()), sizeOf(roundUp(bandSize, cols))};
    return withBlocks(source, {codec, Bytes(std::make_shared<BlockBands>(part, source, codec, options)), cols});
}

} // namespace ingot
