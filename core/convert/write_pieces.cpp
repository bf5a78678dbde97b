#include "core/convert/write_pieces.h"

#include "core/io/banded_source.h"
#include "core/io/job.h"
#include "core/io/scratch.h"

#include <algorithm>
#include <unordered_map>

namespace ingot {
namespace {

/// A quantized weight whose parts go to several places in the file.
struct Banded {
    const BandedSource* source;
    std::vector<std::optional<std::uint64_t>> places; ///< For each part.
};

/// Neighbouring pieces that are read and written together, or part of a long one; or else some bands.
struct Task {
    std::uint64_t offset = 0; ///< In the file; or the first band.
    std::uint64_t size = 0;   ///< In bytes; or in bands.
    const Banded* banded = nullptr;
};

/// Which part of a banded source the piece is, if it is the whole of one.
std::optional<std::size_t> partOf(const Bytes& piece, const BandedSource& source) {
    for (std::size_t part = 0; part < source.partCount(); ++part) {
        if (source.partOffset(part) == piece.offset() && source.partSize(part) == piece.size()) {
            return part;
        }
    }
    return std::nullopt;
}

class Schedule {
public:
    explicit Schedule(std::span<const Bytes> pieces) {
        std::uint64_t offset = 0;
        for (const Bytes& piece : pieces) {
            if (piece.size() > 0 && !addBanded(piece, offset)) {
                addRange(piece, offset);
            }
            offset += piece.size();
        }
    }

    std::vector<Task> tasks;

private:
    bool addBanded(const Bytes& piece, std::uint64_t offset) {
        const auto* source = dynamic_cast<const BandedSource*>(piece.source());
        const std::optional<std::size_t> part = source ? partOf(piece, *source) : std::nullopt;
        if (!part) {
            return false;
        }
        const auto [entry, isNew] =
            banded_.try_emplace(source, source, std::vector<std::optional<std::uint64_t>>(source->partCount()));
        if (entry->second.places[*part]) {
            return false;
        }
        entry->second.places[*part] = offset;
        const std::uint64_t bands = divideUp(ByteSource::defaultGrain, source->grain());
        for (std::uint64_t first = 0; isNew && first < source->bandCount(); first += bands) {
            tasks.push_back({first, std::min(bands, source->bandCount() - first), &entry->second});
        }
        return true;
    }

    void addRange(const Bytes& piece, std::uint64_t offset) {
        const std::uint64_t grain = piece.source()->grain();
        if (!tasks.empty() && !tasks.back().banded && tasks.back().offset + tasks.back().size == offset &&
            tasks.back().size + piece.size() <= ByteSource::defaultGrain) {
            tasks.back().size += piece.size();
            return;
        }
        for (std::uint64_t done = 0; done < piece.size(); done += grain) {
            tasks.push_back({offset + done, std::min(grain, piece.size() - done)});
        }
    }

    std::unordered_map<const BandedSource*, Banded> banded_;
};

/// Gathers each part's share of the bands, since a few large writes cost far less than many small ones.
void writeBands(const Task& task, const StagedFile& file) {
    const BandedSource& source = *task.banded->source;
    std::vector<std::uint64_t> starts{0};
    for (std::size_t part = 0; part < source.partCount(); ++part) {
        starts.push_back(starts.back() + source.share(part, task.offset, task.size).size);
    }
    const Scratch<std::byte> buffer(starts.back());
    for (std::uint64_t band = task.offset; band < task.offset + task.size; ++band) {
        std::vector<std::span<std::byte>> shares;
        shares.reserve(source.partCount());
        for (std::size_t part = 0; part < source.partCount(); ++part) {
            shares.push_back(
                buffer.span().subspan(starts[part] + source.share(part, task.offset, band - task.offset).size,
                                      source.share(part, band).size));
        }
        source.makeBand(band, shares);
    }
    for (std::size_t part = 0; part < source.partCount(); ++part) {
        if (const auto place = task.banded->places[part]) {
            const auto [offset, size] = source.share(part, task.offset, task.size);
            file.write(*place + offset, buffer.span().subspan(starts[part], size));
            Job::current().advance(size);
        }
    }
}

} // namespace

void writePieces(std::span<const Bytes> pieces, const StagedFile& file) {
    const Schedule schedule(pieces);
    const Bytes whole = Bytes::join({pieces.begin(), pieces.end()});
    parallelFor(schedule.tasks.size(), [&](std::size_t index) {
        const Task& task = schedule.tasks[index];
        if (task.banded) {
            writeBands(task, file);
            return;
        }
        const Scratch<std::byte> buffer(task.size);
        whole.read(task.offset, buffer.span());
        file.write(task.offset, buffer.span());
        Job::current().advance(task.size);
    });
}

} // namespace ingot
