#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

struct WriteOptions {
    fs::path destination; ///< OUT: a file or a folder. It is empty when only the size is wanted.
    std::optional<std::uint64_t> shardSize;
};

struct OutputFile {
    fs::path name;             ///< Within the output folder, or beside the output file.
    std::vector<Bytes> pieces; ///< Its content, end to end.
    bool isCompanion = false;  ///< Copied along as it is, and never compressed.

    [[nodiscard]] std::uint64_t size() const { return sizeOf(pieces); }
};

/// One of the source folder's files that an export does without.
struct LeftOutFile {
    std::string name;  ///< Within the folder.
    std::string group; ///< The subfolder that it goes with, ending in a slash; or else its name again.
    std::string_view cause;
    bool isHarmless = false; ///< No loader would take it for a part of the export, so it may be copied after all.
};

/// An export laid out to the byte, with nothing yet computed or written.
struct Output {
    bool isFolder = false;
    /// For a single file: any data files, under names that are not in use, and then the file itself.
    std::vector<OutputFile> files;
    /// For a single file: the data files of an earlier export there, which must go once this one is in place.
    std::vector<fs::path> superseded;
    /// What the user should be told before exporting.
    std::vector<std::string> notices;
    std::vector<LeftOutFile> leftOut;

    /// The size of all its files.
    [[nodiscard]] std::uint64_t modelSize() const;
};

/// A format that Ingot exports. Adding one takes one of these, a line in registry.cpp, and a target that names it.
struct Writer {
    std::string_view name;
    std::string_view extension; ///< With its dot.
    bool renames = false;       ///< Nothing in the file refers to a tensor by its name.
    bool shards = false;
    DType half = DType::F16; ///< The 16-bit float that its usual runtime takes best.
    /// Throws Error if the checkpoint cannot be written in this format.
    Output (*layOut)(const Checkpoint& checkpoint, const WriteOptions& options) = nullptr;
};

} // namespace ingot
