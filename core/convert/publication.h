#pragma once

#include "core/archive/compression.h"
#include "core/formats/writer.h"
#include "core/io/staging.h"

namespace ingot {

/// Puts an output in place whole or not at all, without harming the files that it is made from.
class Publication {
public:
    /// Throws Error if the output may not go there. `sources` must outlive it.
    Publication(const Output& output, const fs::path& destination, bool replace, std::span<const InputFile> sources);

    /// Writes the files out of sight, in place of any written before. Begins a stage of the Job, in bytes.
    /// A model file is compressed if its name says so, as suits the tensors of `models` that are in it.
    /// Returns the size of the model's files on disk.
    std::uint64_t write(const Output& output, std::span<const CheckpointPtr> models = {});
    /// Throws Error if a source changed on disk meanwhile.
    void commit(const Output& output);

private:
    fs::path destination_;
    std::span<const InputFile> sources_;
    Staging staging_;
};

/// How a file of an output is written.
Compression compressionOf(const OutputFile& file);

/// All three steps at once.
void publish(const Output& output, const fs::path& destination, bool replace, std::span<const InputFile> sources = {});
void publish(std::vector<Bytes> content, const fs::path& destination, bool replace,
             std::span<const InputFile> sources = {});

} // namespace ingot
