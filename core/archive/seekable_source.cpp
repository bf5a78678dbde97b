#include "core/archive/seekable_source.h"

#include "core/archive/frame.h"
#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/io/text.h"

#include <algorithm>
#include <cstring>

namespace ingot::archive {

SeekableSource::SeekableSource(InputFile file, Compression compression, std::uint64_t start,
                               std::span<const SeekEntry> entries)
    : file_(std::move(file)), compression_(compression) {
    frames_.reserve(entries.size() + 1);
    Frame next{.packedStart = start};
    for (const SeekEntry& entry : entries) {
        frames_.push_back({next.packedStart, next.contentStart, entry.checksum});
        next.packedStart += entry.packedSize;
        next.contentStart += entry.contentSize;
    }
    frames_.push_back(next);
}

void SeekableSource::read(std::uint64_t offset, std::span<std::byte> out) const {
    const auto after = std::ranges::upper_bound(frames_, offset, {}, &Frame::contentStart);
    for (auto frame = static_cast<std::size_t>(after - frames_.begin()) - 1; !out.empty(); ++frame) {
        const auto [begin, end] = rangeOf(frame);
        const std::size_t count = std::min(out.size(), end - offset);
        if (count == end - begin) {
            decode(frame, out.first(count));
        } else {
            const auto whole = cache_.get(frame, end - begin, [this, frame](auto content) { decode(frame, content); });
            std::memcpy(out.data(), &whole[offset - begin], count);
        }
        out = out.subspan(count);
        offset += count;
    }
}

void SeekableSource::requireIntact() const {
    Job::current().begin(size());
    std::vector<Range> damaged(frames_.size() - 1);
    parallelFor(damaged.size(), [&](std::size_t frame) {
        const Range range = rangeOf(frame);
        const Scratch<std::byte> content(range.end - range.begin);
        damaged[frame] = tryDecode(frame, content.span()) ? Range() : range;
        Job::current().advance(content.size());
    });
    std::erase_if(damaged, [](Range range) { return range.end == 0; });
    if (!damaged.empty()) {
        failDamaged(damaged);
    }
}

SeekableSource::Range SeekableSource::rangeOf(std::size_t frame) const {
    return {frames_[frame].contentStart, frames_[frame + 1].contentStart};
}

bool SeekableSource::tryDecode(std::size_t frame, std::span<std::byte> content) const {
    const Scratch<std::byte> packed(frames_[frame + 1].packedStart - frames_[frame].packedStart);
    file_.bytes.read(frames_[frame].packedStart, packed.span());
    return decodeFrame(compression_, packed.span(), content) && checksumOf(content) == frames_[frame].checksum;
}

void SeekableSource::decode(std::size_t frame, std::span<std::byte> content) const {
    if (!tryDecode(frame, content)) {
        failDamaged(std::array{rangeOf(frame)});
    }
}

void SeekableSource::failDamaged(std::span<const Range> ranges) const {
    const std::string names = namer_ ? namer_(ranges) : "";
    throw DamagedFrame(fmt::format("{}: is damaged in {}, from byte {} of its content{}; get the file again",
                                   file_.path.string(), countOf(ranges.size(), "frame"), ranges.front().begin,
                                   names.empty() ? "" : ", which hits " + names));
}

} // namespace ingot::archive
