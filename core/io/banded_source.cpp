#include "core/io/banded_source.h"

#include "core/io/job.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

namespace ingot {
namespace {

std::atomic<std::uint64_t> nextSerial = 1;

/// A decoder reads a band's codes and then its scales, so each thread keeps the band that it made last.
struct MadeBand {
    std::uint64_t serial = 0;
    std::size_t band = 0;
    std::vector<std::byte> storage;
    std::vector<std::span<std::byte>> shares;
};

thread_local MadeBand lastBand;

} // namespace

BandedSource::BandedSource(std::vector<Part> parts) : parts_(std::move(parts)), serial_(nextSerial++) {
    for (const Part& part : parts_) {
        starts_.push_back(starts_.back() + part.size);
    }
}

BandedSource::Share BandedSource::share(std::size_t part, std::size_t firstBand, std::size_t bands) const {
    const auto [size, bandSize] = parts_[part];
    return {firstBand * bandSize, std::min(bands * bandSize, size - firstBand * bandSize)};
}

std::span<const std::byte> BandedSource::madeShare(std::size_t part, std::size_t band) const {
    if (lastBand.serial != serial_ || lastBand.band != band) {
        Job::current().throwIfCancelled();
        // Taken out while in use, since making a band may run other work on this thread.
        MadeBand made{serial_, band, std::exchange(lastBand, {}).storage};
        std::size_t capacity = 0;
        for (const Part& each : parts_) {
            capacity += each.bandSize;
        }
        made.storage.resize(std::max(made.storage.size(), capacity));
        for (std::size_t each = 0, start = 0; each < parts_.size(); start += parts_[each++].bandSize) {
            made.shares.push_back(std::span(made.storage).subspan(start, share(each, band).size));
        }
        makeBand(band, made.shares);
        lastBand = std::move(made);
    }
    return lastBand.shares[part];
}

void BandedSource::read(std::uint64_t offset, std::span<std::byte> out) const {
    while (!out.empty()) {
        const auto part = static_cast<std::size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin()) - 1;
        const std::uint64_t inPart = offset - starts_[part];
        const auto made = madeShare(part, inPart / parts_[part].bandSize).subspan(inPart % parts_[part].bandSize);
        const std::size_t count = std::min(out.size(), made.size());
        std::memcpy(out.data(), made.data(), count);
        out = out.subspan(count);
        offset += count;
    }
}

} // namespace ingot
