#pragma once

#include "core/archive/compression.h"
#include "core/convert/destination.h"
#include "core/formats/writer.h"
#include "core/io/staging.h"

namespace ingot {

/// Puts an output in place whole or not at all, if the gate lets it.
class Publication {
public:
    /// Throws Error if the output may not go there. The destination's sources must outlive it.
    Publication(const Output& output, Destination destination);

    /// Writes the files out of sight, in place of any written before. Begins a stage of the Job, in bytes.
    /// A model file is compressed if its name says so, as suits the tensors of `models` that are in it.
    /// Returns the size of all the files on disk.
    std::uint64_t write(const Output& output, std::span<const CheckpointPtr> models = {});
    /// Throws Error if a source changed on disk meanwhile, or the output may no longer go there.
    void commit(const Output& output);

private:
    Destination destination_;
    Staging staging_;
};

/// How a file of an output is written.
Compression compressionOf(const OutputFile& file);

/// Of the files that are copied along.
std::uint64_t companionSize(const Output& output);

/// All three steps at once.
void publish(const Output& output, const Destination& destination);
void publish(std::vector<Bytes> content, const Destination& destination);

} // namespace ingot
