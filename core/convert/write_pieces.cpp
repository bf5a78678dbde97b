#include "core/convert/write_pieces.h"

#include "core/io/banded_source.h"
#include "core/io/job.h"
#include "core/io/scratch.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace ingot {
namespace {

/// A quantized weight whose parts go to several places in the file.
struct Banded {
    const BandedSource* source;
    std::array<std::optional<std::uint64_t>, BandedSource::mostParts> places;
};

/// Some of a piece's bytes, or some bands. Steps that follow one another are written together.
struct Step {
    const Bytes* piece = nullptr;
    const Banded* banded = nullptr;
    std::uint64_t place = 0; ///< Of the piece, in the file.
    std::uint64_t first = 0; ///< In bytes or in bands, as is the count.
    std::uint64_t count = 0;
    std::uint64_t size = 0;
};

const BandedSource* bandsOf(const Bytes& piece) {
    return dynamic_cast<const BandedSource*>(piece.source());
}

/// Which part of a banded source the piece is, if it is the whole of one.
std::optional<std::size_t> partOf(const Bytes& piece, const BandedSource& source) {
    for (std::size_t part = 0; part < source.partCount(); ++part) {
        if (source.partOffset(part) == piece.offset() && source.partSize(part) == piece.size()) {
            return part;
        }
    }
    return std::nullopt;
}

/// Cuts the work into steps of at most about `stepSize` bytes, and deals those out in tasks, each for one thread.
class Schedule {
public:
    Schedule(std::span<const Bytes> pieces, std::uint64_t stepSize) : stepSize_(stepSize) {
        // Start at the first bands. What they work out on the way, such as a tensor's one scale, is then at hand for
        // the pieces before them.
        const auto firstBands = std::ranges::find_if(pieces, bandsOf);
        const std::span before(pieces.begin(), firstBands);
        add({firstBands, pieces.end()}, sizeOf(before));
        add(before, 0);
        starts_.push_back(steps_.size());
    }

    [[nodiscard]] std::size_t taskCount() const { return starts_.size() - 1; }
    [[nodiscard]] std::span<const Step> task(std::size_t index) const {
        return std::span(steps_).subspan(starts_[index], starts_[index + 1] - starts_[index]);
    }

private:
    void add(std::span<const Bytes> pieces, std::uint64_t place) {
        for (const Bytes& piece : pieces) {
            if (piece.size() > 0 && !addBanded(piece, place)) {
                addSteps({.piece = &piece, .place = place}, piece.size(), 1, piece.source()->grain());
            }
            place += piece.size();
        }
    }

    bool addBanded(const Bytes& piece, std::uint64_t place) {
        const BandedSource* source = bandsOf(piece);
        const std::optional<std::size_t> part = source ? partOf(piece, *source) : std::nullopt;
        if (!part) {
            return false;
        }
        const auto [entry, isNew] = banded_.try_emplace(source, Banded{source});
        if (entry->second.places[*part]) {
            return false;
        }
        entry->second.places[*part] = place;
        if (isNew) {
            addSteps({.banded = &entry->second}, source->bandCount(), divideUp(source->size(), source->bandCount()),
                     source->bandsInARow());
        }
        return true;
    }

    /// A task may start only at a multiple of `grain` units.
    void addSteps(Step step, std::uint64_t units, std::uint64_t unitSize, std::uint64_t grain) {
        const std::uint64_t stepUnits = std::max<std::uint64_t>(stepSize_ / unitSize, 1);
        const std::uint64_t taskUnits = std::max<std::uint64_t>(stepUnits / grain, 1) * grain;
        for (; step.first < units; step.first += step.count) {
            step.count = std::min({stepUnits, units - step.first, taskUnits - step.first % taskUnits});
            step.size = step.count * unitSize;
            if (starts_.empty() || (step.first % taskUnits == 0 && taskSize_ + step.size > stepSize_)) {
                starts_.push_back(steps_.size());
                taskSize_ = 0;
            }
            taskSize_ += step.size;
            steps_.push_back(step);
        }
    }

    std::uint64_t stepSize_;
    std::unordered_map<const BandedSource*, Banded> banded_;
    std::vector<Step> steps_;
    std::vector<std::size_t> starts_;
    std::uint64_t taskSize_ = 0;
};

/// Where some bytes go in the file, and where they wait until then.
struct Segment {
    std::optional<std::uint64_t> place;
    std::uint64_t size = 0;
    std::byte* room = nullptr;
};

/// One for a piece's step; for bands, one for each part.
std::vector<Segment> segmentsOf(std::span<const Step> steps) {
    std::vector<Segment> segments;
    for (const Step& step : steps) {
        if (step.piece) {
            segments.push_back({step.place + step.first, step.count});
        }
        for (std::size_t part = 0; step.banded && part < step.banded->source->partCount(); ++part) {
            const auto first = step.banded->source->share(part, step.first);
            const auto last = step.banded->source->share(part, step.first + step.count - 1);
            const auto& place = step.banded->places[part];
            segments.push_back(
                {place ? std::optional(*place + first.offset) : std::nullopt, last.offset + last.size - first.offset});
        }
    }
    return segments;
}

/// Fills the step's segments, and returns the next step's.
const Segment* make(const Step& step, const Segment* segments) {
    if (step.piece) {
        step.piece->read(step.first, {segments->room, segments->size});
        return segments + 1;
    }
    const BandedSource& source = *step.banded->source;
    for (std::uint64_t band = step.first; band < step.first + step.count; ++band) {
        Job::current().throwIfCancelled();
        BandedSource::Shares shares;
        for (std::size_t part = 0; part < source.partCount(); ++part) {
            const auto [offset, size] = source.share(part, band);
            shares[part] = {segments[part].room + (offset - source.share(part, step.first).offset), size};
        }
        source.makeBand(band, shares);
    }
    return segments + source.partCount();
}

/// Smallest first: a file takes one write at a time, and a small one that came last would wait for another thread's.
std::vector<Segment> joinNeighbours(std::span<Segment* const> ordered) {
    std::vector<Segment> joined;
    for (const Segment* segment : ordered) {
        if (!joined.empty() && segment->place == *joined.back().place + joined.back().size) {
            joined.back().size += segment->size;
        } else if (segment->place) {
            joined.push_back(*segment);
        }
    }
    std::ranges::sort(joined, {}, &Segment::size);
    return joined;
}

/// Makes the steps in one buffer, in the file's order, since a few large writes cost far less than many small ones.
void write(std::span<const Step> steps, const StagedFile& file) {
    std::vector<Segment> segments = segmentsOf(steps);
    std::vector<Segment*> ordered(segments.size());
    std::iota(ordered.begin(), ordered.end(), segments.data());
    std::ranges::sort(ordered, {}, &Segment::place);
    const Scratch<std::byte> buffer(std::transform_reduce(ordered.begin(), ordered.end(), std::uint64_t{0}, std::plus(),
                                                          std::mem_fn(&Segment::size)));
    for (std::byte* room = buffer.data(); Segment * segment : ordered) {
        segment->room = std::exchange(room, room + segment->size);
    }
    for (const Segment* next = segments.data(); const Step& step : steps) {
        next = make(step, next);
    }
    for (const Segment& joined : joinNeighbours(ordered)) {
        file.write(*joined.place, {joined.room, joined.size});
        Job::current().advance(joined.size);
    }
}

} // namespace

void writePieces(std::span<const Bytes> pieces, const StagedFile& file) {
    // Large writes cost least, but every thread must get several.
    constexpr std::uint64_t stepsForAThread = 8;
    const std::uint64_t stepSize = std::clamp(std::bit_floor(sizeOf(pieces) / threadCount() / stepsForAThread),
                                              StagedFile::bestWrite / 16, StagedFile::bestWrite);

    const Schedule schedule(pieces, stepSize);
    parallelFor(schedule.taskCount(), [&](std::size_t task) {
        for (std::span<const Step> steps = schedule.task(task); !steps.empty();) {
            std::uint64_t size = steps.front().size;
            const auto end = std::find_if(steps.begin() + 1, steps.end(),
                                          [&](const Step& step) { return (size += step.size) > stepSize; });
            Job::current().throwIfCancelled();
            write({steps.begin(), end}, file);
            steps = {end, steps.end()};
        }
    });
}

} // namespace ingot
