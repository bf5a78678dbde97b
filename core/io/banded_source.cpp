#include "core/io/banded_source.h"

#include "core/io/job.h"

#include <algorithm>
#include <cstring>

namespace ingot {

BandedSource::BandedSource(std::span<const Part> parts, std::uint64_t bandsInARow)
    : partCount_(parts.size()), bandsInARow_(bandsInARow) {
    std::ranges::copy(parts, parts_.begin());
}

std::uint64_t BandedSource::partOffset(std::size_t part) const {
    return part == 0 ? 0 : partOffset(part - 1) + partSize(part - 1);
}

BandedSource::Share BandedSource::share(std::size_t part, std::size_t band) const {
    const auto [size, bandSize] = parts_[part];
    return {band * bandSize, std::min(bandSize, size - band * bandSize)};
}

std::span<const std::byte> BandedSource::madeShare(std::size_t part, std::size_t band) const {
    constexpr std::size_t cacheLine = 64;
    std::array<std::size_t, mostParts + 1> starts{};
    for (std::size_t each = 0; each < mostParts; ++each) {
        starts[each + 1] = starts[each] + roundUp(share(each, band).size, cacheLine);
    }
    const auto make = [&](std::span<std::byte> block) {
        Job::current().throwIfCancelled();
        Shares shares;
        for (std::size_t each = 0; each < partCount_; ++each) {
            shares[each] = block.subspan(starts[each], share(each, band).size);
        }
        makeBand(band, shares);
    };
    return cache_.get(band, starts.back(), std::cref(make)).subspan(starts[part], share(part, band).size);
}

void BandedSource::read(std::uint64_t offset, std::span<std::byte> out) const {
    for (std::size_t part = 0; !out.empty();) {
        if (offset >= partSize(part)) {
            offset -= partSize(part++);
            continue;
        }
        const auto made = madeShare(part, offset / parts_[part].bandSize).subspan(offset % parts_[part].bandSize);
        const std::size_t count = std::min(out.size(), made.size());
        std::memcpy(out.data(), made.data(), count);
        out = out.subspan(count);
        offset += count;
    }
}

} // namespace ingot
