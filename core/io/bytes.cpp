#include "core/io/bytes.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/scratch.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace ingot {
namespace {

class MemorySource final : public ByteSource {
public:
    explicit MemorySource(std::string content) : content_(std::move(content)) {}

    [[nodiscard]] std::uint64_t size() const override { return content_.size(); }
    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        std::memcpy(out.data(), content_.data() + offset, out.size());
    }

private:
    std::string content_;
};

class JoinedSource final : public ByteSource {
public:
    explicit JoinedSource(std::vector<Bytes> pieces) : pieces_(std::move(pieces)) {
        for (const Bytes& piece : pieces_) {
            starts_.push_back(starts_.back() + piece.size());
        }
    }

    [[nodiscard]] std::uint64_t size() const override { return starts_.back(); }
    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        auto index = static_cast<std::size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin()) - 1;
        for (; !out.empty(); ++index) {
            const std::uint64_t count = std::min(out.size(), starts_[index + 1] - offset);
            pieces_[index].read(offset - starts_[index], out.first(count));
            out = out.subspan(count);
            offset += count;
        }
    }

private:
    std::vector<Bytes> pieces_;
    std::vector<std::uint64_t> starts_{0};
};

} // namespace

Bytes::Bytes(std::shared_ptr<const ByteSource> source) : source_(std::move(source)), size_(source_->size()) {}

Bytes Bytes::fromString(std::string content) {
    return Bytes(std::make_shared<MemorySource>(std::move(content)));
}

Bytes Bytes::join(std::vector<Bytes> pieces) {
    return pieces.size() == 1 ? pieces.front() : Bytes(std::make_shared<JoinedSource>(std::move(pieces)));
}

Bytes Bytes::borrowed() const {
    Bytes copy;
    copy.source_ = {std::shared_ptr<void>(), source_.get()};
    copy.offset_ = offset_;
    copy.size_ = size_;
    return copy;
}

void Bytes::requireInside(std::uint64_t offset, std::uint64_t size) const {
    if (offset > size_ || size > size_ - offset) {
        fail("{} bytes at offset {} lie past the end of the data, which has {}", size, offset, size_);
    }
}

Bytes Bytes::slice(std::uint64_t offset, std::uint64_t size) const {
    requireInside(offset, size);
    Bytes part = *this;
    part.offset_ += offset;
    part.size_ = size;
    return part;
}

void Bytes::read(std::uint64_t offset, std::span<std::byte> out) const {
    requireInside(offset, out.size());
    if (!out.empty()) {
        source_->read(offset_ + offset, out);
    }
}

void Bytes::readStrided(std::uint64_t offset, std::uint64_t pitch, std::size_t width, std::span<std::byte> out) const {
    if (pitch == width || out.size() <= width) {
        read(offset, out);
        return;
    }
    // Reading through a gap this small costs less than another system call.
    constexpr std::uint64_t smallGap = 2048;
    const std::size_t runs = out.size() / width;
    if (pitch - width > smallGap) {
        for (std::size_t run = 0; run < runs; ++run) {
            read(offset + run * pitch, out.subspan(run * width, width));
        }
        return;
    }
    const std::size_t runsAtOnce = std::min(runs, divideUp(ByteSource::defaultGrain / 4, pitch));
    const Scratch<std::byte> buffer(runsAtOnce * pitch);
    for (std::size_t first = 0; first < runs; first += runsAtOnce) {
        const std::size_t count = std::min(runsAtOnce, runs - first);
        read(offset + first * pitch, buffer.span().first((count - 1) * pitch + width));
        for (std::size_t run = 0; run < count; ++run) {
            std::memcpy(&out[(first + run) * width], &buffer[run * pitch], width);
        }
    }
}

bool Bytes::holdsSameAs(const Bytes& other) const {
    constexpr std::uint64_t step = ByteSource::defaultGrain;
    std::atomic<bool> same = size_ == other.size_;
    parallelFor(divideUp(size_, step), [&](std::size_t chunk) {
        if (same) {
            const Scratch<std::byte> ours(std::min(step, size_ - chunk * step));
            const Scratch<std::byte> theirs(ours.size());
            read(chunk * step, ours.span());
            other.read(chunk * step, theirs.span());
            if (std::memcmp(ours.data(), theirs.data(), ours.size()) != 0) {
                same = false;
            }
        }
    });
    return same;
}

std::string Bytes::toString() const {
    std::string content(size_, '\0');
    read(0, std::as_writable_bytes(std::span(content)));
    return content;
}

std::uint64_t sizeOf(std::span<const Bytes> pieces) {
    return std::transform_reduce(pieces.begin(), pieces.end(), std::uint64_t{0}, std::plus(),
                                 std::mem_fn(&Bytes::size));
}

} // namespace ingot
