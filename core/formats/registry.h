#pragma once

#include "core/formats/reader.h"
#include "core/formats/writer.h"

namespace ingot {

std::span<const Reader* const> allReaders();
std::span<const Writer* const> allWriters();

/// The reader of a file that a model folder or an index holds. Its name says which, so that the reader can say what is
/// wrong with it.
const Reader& readerOfShard(const InputFile& file);
/// The writer that a destination's extension names, less any compression; null if it names none.
/// Throws Error for the extension of a format that Ingot does not write.
const Writer* writerNamedBy(const fs::path& destination);

/// Opens a file, a shard index or a model folder, compressed or not, reading headers only. Throws Error.
CheckpointPtr openCheckpoint(const fs::path& path);

/// Whether a path is a folder or a shard index, and not a model's one file.
bool namesWholeModel(const fs::path& path);

/// The model folder or index that a file is the weights of, or a shard of; otherwise the path itself.
fs::path wholeModelOf(const fs::path& path);

} // namespace ingot
