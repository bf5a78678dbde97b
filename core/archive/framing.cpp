#include "core/archive/framing.h"

#include "core/io/bytes.h"

#include <algorithm>

namespace ingot::archive {
namespace {

/// Parsers read this far past a file's structure. Those bytes go in the structure's frame, so that opening a file
/// neither decodes the weights nor trips over damage in them.
constexpr std::uint64_t lookahead = 4096;

/// Joins small neighbours of one type, and drops whatever overlaps.
std::vector<Region> runsOf(std::span<const Region> tensors) {
    constexpr std::uint64_t small = frameSize / 4;
    std::vector<Region> runs;
    for (const Region& tensor : tensors) {
        Region* last = runs.empty() ? nullptr : &runs.back();
        if (last && last->end() == tensor.offset && last->dtype == tensor.dtype && last->size < small &&
            tensor.size < small) {
            last->size += tensor.size;
        } else if (tensor.size > 0 && (!last || last->end() <= tensor.offset)) {
            runs.push_back(tensor);
        }
    }
    return runs;
}

/// Adds the frames of a region from `from` on, cut at whole frames from its start.
void addFrames(const Region& region, std::uint64_t from, std::vector<Region>& frames) {
    while (from < region.end()) {
        const std::uint64_t size = std::min(frameSize - (from - region.offset) % frameSize, region.end() - from);
        frames.push_back({from, size, region.dtype});
        from += size;
    }
}

} // namespace

std::vector<Region> cutIntoFrames(std::span<const Region> tensors, std::uint64_t fileSize) {
    std::vector<Region> frames;
    const auto addStructureUpTo = [&](std::uint64_t end) {
        const std::uint64_t begin = frames.empty() ? 0 : frames.back().end();
        addFrames({begin, end - begin}, begin, frames);
    };
    std::uint64_t lastEnd = 0;
    std::uint64_t parsersReach = 0;
    for (const Region& run : runsOf(tensors)) {
        parsersReach = run.offset > lastEnd ? run.offset + lookahead : std::max(parsersReach, run.offset);
        lastEnd = run.end();
        constexpr std::uint64_t widestElement = 8;
        if (const std::uint64_t from = run.offset + roundUp(parsersReach - run.offset, widestElement); from < lastEnd) {
            addStructureUpTo(from);
            addFrames(run, from, frames);
        }
    }
    addStructureUpTo(fileSize);
    return frames;
}

} // namespace ingot::archive
