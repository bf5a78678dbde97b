#include "core/convert/publication.h"

#include "core/archive/writer.h"
#include "core/convert/tensor_map.h"
#include "core/convert/write_pieces.h"
#include "core/io/job.h"

#include <algorithm>

namespace ingot {
namespace {

bool isSource(const fs::path& path, std::span<const InputFile> sources) {
    const std::optional<FileStamp> stamp = FileStamp::of(path);
    return stamp && std::ranges::any_of(sources, [&](const InputFile& source) {
               std::error_code ignored;
               return stamp->inode == source.stamp.inode ? stamp->device == source.stamp.device
                                                         : fs::equivalent(path, source.path, ignored);
           });
}

/// Whether the folder holds a source, or a link by which one is reached.
bool holdsSource(const fs::path& folder, std::span<const InputFile> sources) {
    return std::ranges::any_of(sources, [&](const InputFile& source) {
        return isWithin(fs::weakly_canonical(source.path), folder) ||
               isWithin(fs::weakly_canonical(fs::absolute(source.path).parent_path()), folder);
    });
}

void requireUnchanged(std::span<const InputFile> sources) {
    if (const auto changed = std::ranges::find_if(sources, &InputFile::changedOnDisk); changed != sources.end()) {
        fail("{}: changed on disk since it was opened, so nothing was written; open it again", changed->path.string());
    }
}

/// The destination as an absolute path. A link to a folder is followed; a link to a file is itself replaced.
fs::path vet(const Output& output, const fs::path& destination, bool replace, std::span<const InputFile> sources) try {
    const fs::path absolute = fs::absolute(destination);
    fs::path place = output.isFolder || fs::is_directory(absolute)
                         ? (fs::weakly_canonical(absolute) / "").parent_path()
                         : fs::weakly_canonical(absolute.parent_path()) / absolute.filename();
    if (isSource(place, sources) || (fs::is_directory(place) && holdsSource(place, sources))) {
        fail("{}: is or holds a file that the source reads, and is never replaced; choose another name",
             destination.string());
    }
    if (fs::exists(place) && !(output.isFolder ? fs::is_directory(place) : fs::is_regular_file(place))) {
        fail("{}: exists, and is not a {}; choose another name", destination.string(),
             output.isFolder ? "folder" : "regular file");
    }
    if (!replace && fs::exists(fs::symlink_status(place)) && !(fs::is_directory(place) && fs::is_empty(place))) {
        fail("{}: exists already; use --force to replace it", destination.string());
    }
    requireUnchanged(sources);
    return place;
} catch (const fs::filesystem_error& error) {
    fail("{}: cannot write there: {}", destination.string(), error.code().message());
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

} // namespace

Compression compressionOf(const OutputFile& file) {
    return file.isCompanion ? Compression::None : compressionOf(file.name);
}

Publication::Publication(const Output& output, const fs::path& destination, bool replace,
                         std::span<const InputFile> sources)
    : destination_(vet(output, destination, replace, sources)), sources_(sources), staging_(destination_) {}

std::uint64_t Publication::write(const Output& output, std::span<const CheckpointPtr> models) {
    staging_.clear();
    std::uint64_t total = 0;
    std::uint64_t certain = 0; // People compress when the disk is nearly full, so no guess may stop them.
    for (const OutputFile& file : output.files) {
        total += file.size();
        certain += compressionOf(file) == Compression::None ? file.size() : 0;
        if (!output.isFolder && isSource(destination_.parent_path() / file.name, sources_)) {
            fail("{}: is a file that the source reads, and is never replaced", file.name.string());
        }
    }
    staging_.requireSpace(certain);
    Job::current().begin(total);
    const TensorMap tensors(certain < total ? models : models.first(0));
    std::uint64_t modelSize = 0;
    for (const OutputFile& file : output.files) {
        const std::uint64_t size = stage(file, tensors, staging_);
        modelSize += file.isCompanion ? 0 : size;
    }
    return modelSize;
}

void Publication::commit(const Output& output) {
    requireUnchanged(sources_);
    Job::current().throwIfCancelled();
    if (output.isFolder) {
        staging_.commitFolder(output.superseded);
        return;
    }
    std::vector<fs::path> superseded = output.superseded;
    std::erase_if(superseded,
                  [&](const fs::path& name) { return isSource(destination_.parent_path() / name, sources_); });
    staging_.commitFiles(superseded);
}

void publish(const Output& output, const fs::path& destination, bool replace, std::span<const InputFile> sources) {
    Publication publication(output, destination, replace, sources);
    publication.write(output);
    publication.commit(output);
}

void publish(std::vector<Bytes> content, const fs::path& destination, bool replace,
             std::span<const InputFile> sources) {
    publish(Output{.files = {{destination.filename(), std::move(content)}}}, destination, replace, sources);
}

} // namespace ingot
