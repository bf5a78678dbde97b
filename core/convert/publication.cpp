#include "core/convert/publication.h"

#include "core/archive/writer.h"
#include "core/convert/gate.h"
#include "core/convert/tensor_map.h"
#include "core/convert/write_pieces.h"
#include "core/formats/folder/loader_files.h"
#include "core/io/disk.h"
#include "core/io/job.h"

#include <algorithm>

namespace ingot {
namespace {

void requireUnchanged(std::span<const InputFile> sources) {
    if (const auto changed = std::ranges::find_if(sources, &InputFile::changedOnDisk); changed != sources.end()) {
        fail("{}: changed on disk since it was opened, so nothing was written; open it again", changed->path.string());
    }
}

/// Returns its size on disk.
std::uint64_t stage(const OutputFile& file, const TensorMap& tensors, Staging& staging) {
    const Compression compression = compressionOf(file);
    std::uint64_t size = file.size();
    const StagedFile staged = staging.create(file.name, size);
    if (compression == Compression::None) {
        writePieces(file.pieces, staged);
    } else {
        size = archive::write(compression, Bytes::join(file.pieces), tensors.tensorsIn(file),
                              std::bind_front(&StagedFile::write, &staged));
    }
    staged.finish(size);
    return size;
}

std::vector<fs::path> namesOf(const Output& output) {
    std::vector<fs::path> names;
    std::ranges::transform(output.files, std::back_inserter(names), &OutputFile::name);
    return names;
}

void commitIntoFolder(const Output& output, std::vector<fs::path> leaving, bool replace, Staging& staging) {
    std::vector<fs::path> arriving = namesOf(output);
    std::ranges::stable_sort(arriving, {}, arrivalRank);
    if (replace) {
        leaving.insert(leaving.begin(), arriving.rbegin(), arriving.rend());
    }
    std::ranges::stable_sort(leaving, std::greater(), arrivalRank);
    staging.commitIntoHome(leaving, arriving, false);
}

/// The last file names the others.
void commitFiles(const Output& output, std::span<const fs::path> stale, bool replace, Staging& staging) {
    const std::vector<fs::path> arriving = namesOf(output);
    const bool replacesData = replace && std::any_of(arriving.begin(), arriving.end() - 1, [&](const fs::path& name) {
                                  return isTaken(staging.home() / name);
                              });
    const std::vector<fs::path> leaving(arriving.rbegin(), replacesData ? arriving.rend() : arriving.rbegin());
    staging.commitIntoHome(leaving, arriving, replace);
    for (const fs::path& name : stale) {
        const auto isNew = [&](const fs::path& own) { return isSameFile(staging.home() / own, staging.home() / name); };
        if (std::ranges::none_of(arriving, isNew)) {
            std::ignore = removeName(staging.home() / name);
        }
    }
}

} // namespace

Compression compressionOf(const OutputFile& file) {
    return file.isCompanion ? Compression::None : compressionOf(file.name);
}

std::uint64_t companionSize(const Output& output) {
    std::uint64_t size = 0;
    for (const OutputFile& file : output.files) {
        size += file.isCompanion ? file.size() : 0;
    }
    return size;
}

Publication::Publication(const Output& output, Destination destination)
    : destination_(std::move(destination)), staging_(requireClearance(output, destination_).place, output.isFolder) {
    requireUnchanged(destination_.sources);
}

std::uint64_t Publication::write(const Output& output, std::span<const CheckpointPtr> models) {
    staging_.clear();
    std::uint64_t total = 0;
    std::uint64_t certain = 0; // People compress when the disk is nearly full, so no guess may stop them.
    for (const OutputFile& file : output.files) {
        total += file.size();
        certain += compressionOf(file) == Compression::None ? file.size() : 0;
    }
    staging_.requireSpace(certain);
    Job::current().begin(total);
    const TensorMap tensors(certain < total ? models : models.first(0));
    std::uint64_t size = 0;
    for (const OutputFile& file : output.files) {
        size += stage(file, tensors, staging_);
    }
    return size;
}

void Publication::commit(const Output& output) {
    const auto pass = [&] {
        Clearance clearance = requireClearance(output, destination_);
        if ((output.isFolder ? clearance.place : clearance.place.parent_path()) != staging_.home()) {
            fail("{}: leads to another place than when the writing began, so nothing was written; try again",
                 destination_.path.string());
        }
        requireUnchanged(destination_.sources);
        Job::current().throwIfCancelled();
        return std::move(clearance.stale);
    };
    if (output.isFolder && !isDirectory(staging_.home(), Links::NotFollowed)) {
        pass();
        if (staging_.commitAsNewFolder()) {
            return;
        }
    }
    const auto turn = takeTurn(staging_.home(), destination_.path);
    if (output.isFolder) {
        commitIntoFolder(output, pass(), destination_.replace, staging_);
    } else {
        commitFiles(output, pass(), destination_.replace, staging_);
    }
}

void publish(const Output& output, const Destination& destination) {
    Publication publication(output, destination);
    publication.write(output);
    publication.commit(output);
}

void publish(std::vector<Bytes> content, const Destination& destination) {
    publish(Output{.files = {{destination.path.filename(), std::move(content)}}}, destination);
}

} // namespace ingot
