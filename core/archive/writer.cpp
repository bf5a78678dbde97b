#include "core/archive/writer.h"

#include "core/archive/frame.h"
#include "core/archive/seek_table.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/io/text.h"

#include <oneapi/tbb/parallel_pipeline.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace ingot::archive {
namespace {

/// Frames that one thread compresses in a row, and that are written at once.
struct Batch {
    Batch(std::size_t first, std::size_t end, std::size_t room) : firstFrame(first), endFrame(end), packed(room) {}

    std::size_t firstFrame;
    std::size_t endFrame;
    Scratch<std::byte> packed;
    std::size_t size = 0;
    std::uint64_t offset = 0;
};

using BatchPtr = std::shared_ptr<Batch>;

SeekEntry pack(Compression compression, const Bytes& content, const Region& frame, std::span<std::byte> out) {
    const Scratch<std::byte> plain(frame.size);
    content.read(frame.offset, plain.span());
    return {static_cast<std::uint32_t>(encodeFrame(compression, frame.dtype, plain.span(), out)),
            static_cast<std::uint32_t>(frame.size), checksumOf(plain.span())};
}

std::string headerOf(Compression compression) {
    const std::string version(reinterpret_cast<const char*>(&ingotVersion), sizeof(ingotVersion));
    return compression == Compression::Ingot ? std::string(ingotSignature) + version : "";
}

/// Only the choice of a batch and of its offset are serial; reading, compressing and writing are not.
class Writer {
public:
    Writer(Compression compression, const Bytes& content, std::span<const Region> frames, const Sink& sink)
        : compression_(compression), content_(content), frames_(frames), sink_(sink), entries_(frames.size()) {}

    std::uint64_t run() && {
        const std::string header = headerOf(compression_);
        append(std::as_bytes(std::span(header)));
        constexpr std::size_t mostInFlight = 48;
        using Mode = tbb::filter_mode;
        tbb::parallel_pipeline(
            std::min(3 * threadCount(), mostInFlight),
            tbb::make_filter<void, BatchPtr>(Mode::serial_in_order, [&](auto& flow) { return nextBatch(flow); }) &
                stage(Mode::parallel, &Writer::compress) & stage(Mode::serial_in_order, &Writer::place) &
                stage(Mode::parallel, &Writer::store) &
                tbb::make_filter<BatchPtr, void>(Mode::parallel, [](const BatchPtr& /*done*/) {}));
        if (failure_) {
            std::rethrow_exception(failure_);
        }
        append(encodeSeekTable(std::move(entries_)));
        return size_;
    }

private:
    /// As in parallelFor(), exceptions stay out of TBB, which would silently cut short the loops inside a read.
    tbb::filter<BatchPtr, BatchPtr> stage(tbb::filter_mode mode, void (Writer::*work)(Batch&)) {
        return {mode, [this, work](BatchPtr batch) {
                    const Job::Scope scope(job_);
                    try {
                        job_.throwIfCancelled();
                        if (!hasFailed_) {
                            (this->*work)(*batch);
                        }
                    } catch (...) {
                        if (!hasFailed_.exchange(true)) {
                            failure_ = std::current_exception();
                        }
                    }
                    return batch;
                }};
    }

    BatchPtr nextBatch(tbb::flow_control& flow) {
        if (nextFrame_ == frames_.size() || hasFailed_) {
            flow.stop();
            return nullptr;
        }
        constexpr std::size_t batchSize = 8 * frameSize;
        const std::size_t first = nextFrame_;
        std::size_t room = 0;
        while (nextFrame_ < frames_.size() && room < batchSize) {
            room += frameBound(frames_[nextFrame_++].size);
        }
        // Of one size, so that the pool's blocks fit.
        return std::make_shared<Batch>(first, nextFrame_, batchSize + frameBound(frameSize));
    }

    void compress(Batch& batch) {
        for (std::size_t frame = batch.firstFrame; frame < batch.endFrame; ++frame) {
            entries_[frame] = pack(compression_, content_, frames_[frame], batch.packed.span().subspan(batch.size));
            batch.size += entries_[frame].packedSize;
            job_.advance(frames_[frame].size);
        }
    }

    void place(Batch& batch) { batch.offset = std::exchange(size_, size_ + batch.size); }
    void store(Batch& batch) { sink_(batch.offset, batch.packed.span().first(batch.size)); }
    void append(std::span<const std::byte> bytes) { sink_(std::exchange(size_, size_ + bytes.size()), bytes); }

    Compression compression_;
    const Bytes& content_;
    std::span<const Region> frames_;
    const Sink& sink_;
    Job& job_ = Job::current();
    std::vector<SeekEntry> entries_;
    std::size_t nextFrame_ = 0;
    std::uint64_t size_ = 0;
    std::atomic<bool> hasFailed_ = false;
    std::exception_ptr failure_;
};

} // namespace

std::uint64_t write(Compression compression, const Bytes& content, std::span<const Region> tensors, const Sink& sink) {
    const std::vector<Region> frames = cutIntoFrames(tensors, content.size());
    if (frames.size() > mostFrames) {
        fail("a file of {} is too large for one archive; export it in shards", formatBytes(content.size()));
    }
    return Writer(compression, content, frames, sink).run();
}

std::uint64_t estimateSize(Compression compression, const Bytes& content, std::span<const Region> tensors,
                           std::size_t samples) {
    const std::vector<Region> frames = cutIntoFrames(tensors, content.size());
    std::vector<double> shares(frames.empty() ? 0 : samples);
    parallelFor(shares.size(), [&](std::size_t i) {
        // Steps of the golden ratio are evenly spread, and never fall in with the period of a model's layers.
        const double place = std::fmod((static_cast<double>(i) + 0.5) * std::numbers::phi, 1.0);
        const auto offset = static_cast<std::uint64_t>(place * static_cast<double>(content.size()));
        Region sample = *std::prev(std::ranges::upper_bound(frames, offset, {}, &Region::offset));
        sample.size = std::min(sample.size, frameSize / 4);
        const Scratch<std::byte> packed(frameBound(sample.size));
        shares[i] = pack(compression, content, sample, packed.span()).packedSize / static_cast<double>(sample.size);
    });
    const double share = std::reduce(shares.begin(), shares.end()) / static_cast<double>(samples);
    return headerOf(compression).size() + static_cast<std::uint64_t>(share * static_cast<double>(content.size())) +
           encodeSeekTable({}).size() + frames.size() * sizeof(SeekEntry);
}

} // namespace ingot::archive
