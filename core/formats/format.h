#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

struct WriteOptions {
    fs::path destination; ///< OUT: a file or a folder. It is empty when only the size is wanted.
    std::optional<std::uint64_t> shardSize;
    bool computeInHalf = false; ///< ONNX: the graph computes in f16.
};

struct OutputFile {
    fs::path name;             ///< Within the output folder, or beside the output file.
    std::vector<Bytes> pieces; ///< Its content, end to end.
    bool isCompanion = false;  ///< Copied along, and not counted as part of the model's size.

    [[nodiscard]] std::uint64_t size() const { return sizeOf(pieces); }
};

/// An export laid out to the byte, with nothing yet computed or written.
struct Output {
    bool isFolder = false;
    /// For a single file: any data files, under names that are not in use, and then the file itself.
    std::vector<OutputFile> files;
    /// Files of an earlier export at the destination that must go once this one is in place, named like `files`.
    std::vector<fs::path> superseded;
    /// What the user should be told before exporting.
    std::vector<std::string> notices;

    /// The size of the model's files, without companions.
    [[nodiscard]] std::uint64_t modelSize() const;
};

/// What a plan may ask of a model in some format.
struct Abilities {
    bool renames = false; ///< Nothing in the file refers to a tensor by its name.
    bool shards = false;
    bool computesInHalf = false;
    DType half = DType::F16; ///< The 16-bit float that its usual runtime takes best.
};

/// A file format. Adding one takes a subclass and a line in registry.cpp.
class Format {
public:
    virtual ~Format() = default;

    [[nodiscard]] virtual std::string_view name() const = 0;
    /// With its dot.
    [[nodiscard]] virtual std::string_view extension() const = 0;
    [[nodiscard]] virtual Abilities abilities() const = 0;
    /// Whether a file that starts with `head` (its first 512 bytes at most) looks like this format.
    [[nodiscard]] virtual bool probe(std::string_view head) const = 0;
    /// Reads headers only. Throws Error if nothing can be shown; lesser faults become findings.
    /// The caller fills in `format` and the tensors' ids.
    [[nodiscard]] virtual Checkpoint read(const InputFile& file) const = 0;
    /// Throws Error if the checkpoint cannot be written in this format.
    [[nodiscard]] virtual Output layOut(const Checkpoint& checkpoint, const WriteOptions& options) const = 0;
};

} // namespace ingot
