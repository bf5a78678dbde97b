#include "core/archive/stream_source.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/io/spool_file.h"
#include "core/io/text.h"

#include <zstd.h>

#include <algorithm>
#include <mutex>

namespace ingot::archive {
namespace {

constexpr std::size_t step = std::size_t{512} << 10;
constexpr std::uint64_t unknownSize = std::uint64_t{1} << 62;

/// Content of up to this size may shrink by any ratio, as a model of zeros does.
constexpr std::uint64_t usualAllowance = std::uint64_t{1} << 30;

/// No weights shrink like this; a file that does would only fill the disk.
void requireBounded(const fs::path& path, std::uint64_t packedSize, std::uint64_t contentSize,
                    std::uint64_t allowance = usualAllowance) {
    constexpr std::uint64_t highestRatio = 200;
    if (contentSize > allowance + highestRatio * packedSize) {
        fail("{}: {} of it would expand to {}, past the limit; it is truncated or a decompression bomb. If you trust "
             "it, unpack it with zstd -d",
             path.string(), formatBytes(packedSize), formatBytes(contentSize));
    }
}

/// Decompresses a file from its start.
class Decoder {
public:
    explicit Decoder(const InputFile& file, std::uint64_t allowance = usualAllowance)
        : file_(file), allowance_(allowance) {
        constexpr int longestWindow = 31; // zstd --long=31
        ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, longestWindow);
    }

    [[nodiscard]] std::uint64_t consumed() const { return loaded_ - (input_.size - input_.pos); }

    /// Returns the part of `room` that it filled, which is all of it until the content ends.
    std::span<std::byte> next(std::span<std::byte> room) {
        ZSTD_outBuffer output{room.data(), room.size(), 0};
        while (output.pos < output.size && (isInsideFrame_ || consumed() < file_.bytes.size())) {
            load();
            const std::pair before(input_.pos, output.pos);
            const std::size_t result = ZSTD_decompressStream(context_.get(), &output, &input_);
            if (ZSTD_isError(result) != 0) {
                fail("{}: is damaged (zstd says: {}); get the file again", file_.path.string(),
                     ZSTD_getErrorName(result));
            }
            isInsideFrame_ = result != 0;
            if (isInsideFrame_ && before == std::pair(input_.pos, output.pos)) {
                fail("{}: is truncated: it ends inside a zstd frame; download or copy it again", file_.path.string());
            }
        }
        produced_ += output.pos;
        requireBounded(file_.path, consumed(), produced_, allowance_);
        return room.first(output.pos);
    }

private:
    void load() {
        if (input_.pos == input_.size) {
            const std::size_t count = std::min(buffer_.size(), file_.bytes.size() - loaded_);
            file_.bytes.read(loaded_, buffer_.span().first(count));
            input_ = {buffer_.data(), count, 0};
            loaded_ += count;
        }
    }

    const InputFile& file_;
    std::uint64_t allowance_;
    std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
    Scratch<std::byte> buffer_{step};
    ZSTD_inBuffer input_{};
    std::uint64_t loaded_ = 0;
    std::uint64_t produced_ = 0;
    bool isInsideFrame_ = false;
};

class StreamSource final : public ByteSource, public std::enable_shared_from_this<StreamSource> {
public:
    StreamSource(InputFile file, Outline outline) : file_(std::move(file)), outline_(outline) {}

    [[nodiscard]] std::uint64_t size() const override { return isSpooled_ ? spool_->size() : outline_.size; }

    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        if (!isSpooled_ && offset < outline_.headerSize) {
            preview(offset, out);
            return;
        }
        spool();
        if (offset + out.size() > spool_->size()) {
            failShort();
        }
        spool_->read(offset, out);
    }

    [[nodiscard]] Bytes whole() const {
        spool();
        return Bytes(shared_from_this());
    }

private:
    /// Starts over each time, so that a hundred open shards hold no decoders.
    void preview(std::uint64_t offset, std::span<std::byte> out) const {
        Decoder decoder(file_);
        const Scratch<std::byte> skipped(step);
        for (std::uint64_t done = 0; done < offset; done += step) {
            decoder.next(skipped.span().first(std::min(step, offset - done)));
        }
        if (decoder.next(out).size() < out.size()) {
            failShort();
        }
    }

    /// One thread does the work while the others wait, each ready to stop with its own job.
    void spool() const {
        std::unique_lock lock(mutex_, std::defer_lock);
        while (!isSpooled_ && !lock.try_lock_for(std::chrono::milliseconds(20))) {
            Job::current().throwIfCancelled();
        }
        if (!isSpooled_ && failure_.empty()) {
            try {
                fillSpool();
            } catch (const Error& error) {
                failure_ = error.what();
                decoder_.reset();
                spool_.reset();
            }
        }
        if (!isSpooled_) {
            throw Error(failure_);
        }
    }

    /// If it is cancelled, the next call goes on from there.
    void fillSpool() const {
        if (!spool_) {
            spool_.emplace(file_.path);
            // A header that says how much there is leaves no excuse for much more.
            decoder_.emplace(file_, outline_.headerSize > 0 ? std::min(outline_.size, usualAllowance) : usualAllowance);
        }
        spool_->requireRoomFor(std::max(outline_.size, file_.bytes.size()));
        Job& job = Job::current();
        job.extend(file_.bytes.size() - decoder_->consumed());
        const Scratch<std::byte> buffer(step);
        for (bool hasMore = true; hasMore;) {
            job.throwIfCancelled();
            const std::uint64_t before = decoder_->consumed();
            const std::span content = decoder_->next(buffer.span());
            spool_->append(content);
            job.advance(decoder_->consumed() - before);
            hasMore = content.size() == step;
        }
        decoder_.reset();
        isSpooled_ = true;
    }

    [[noreturn]] void failShort() const {
        fail("{}: is truncated: it holds less than its header promises; download or copy it again",
             file_.path.string());
    }

    InputFile file_;
    Outline outline_;
    mutable std::atomic<bool> isSpooled_ = false;
    mutable std::timed_mutex mutex_; ///< Guards the rest until then.
    mutable std::optional<SpoolFile> spool_;
    mutable std::optional<Decoder> decoder_;
    mutable std::string failure_;
};

/// The size of the first frame's content, which is usually the only one; 0 if the frame does not say.
std::uint64_t firstFrameSize(const InputFile& file) {
    constexpr std::uint64_t longestFrameHeader = 18;
    const std::string head = file.bytes.slice(0, std::min(file.bytes.size(), longestFrameHeader)).toString();
    const std::uint64_t size = ZSTD_getFrameContentSize(head.data(), head.size());
    return size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR ? 0 : size;
}

} // namespace

Bytes openStream(const InputFile& file, const Outliner& outliner) {
    const std::uint64_t declared = firstFrameSize(file);
    requireBounded(file.path, file.bytes.size(), declared);
    std::optional<Outline> outline;
    if (const Scratch<std::byte> start(step); outliner && Decoder(file).next(start.span()).size() == step) {
        outline = outliner(Bytes(std::make_shared<StreamSource>(file, Outline{unknownSize, unknownSize})));
    }
    // Only the whole can tell a file of many frames from one that was cut short; and a small one takes no time.
    constexpr std::uint64_t small = std::uint64_t{4} << 20;
    const bool canWait = outline && (declared == 0 || declared >= outline->size) && file.bytes.size() > small;
    Outline expected = outline.value_or(Outline());
    expected.size = std::max(expected.size, declared);
    requireBounded(file.path, file.bytes.size(), expected.size);
    const auto source = std::make_shared<StreamSource>(file, expected);
    return canWait ? Bytes(source) : source->whole();
}

Bytes spooled(const Bytes& content) {
    const auto* stream = dynamic_cast<const StreamSource*>(content.source());
    return stream ? stream->whole() : content;
}

} // namespace ingot::archive
