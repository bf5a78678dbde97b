#pragma once

#include "core/archive/compression.h"
#include "core/model/checkpoint.h"

namespace ingot {

/// Opens a model's file. If it is compressed, its bytes are what it holds: no format need know. Throws Error.
InputFile openModelFile(const fs::path& path);

/// The same for a shard or a data file. Raw data may start with any bytes, so here only the name says it is compressed.
InputFile openWeightsFile(const fs::path& path);

/// Opens a file that a model's file names (a shard, external data), or its packed form: `name.ingot` or `name.zst`.
/// The form of the file that names it comes first. Nothing if there is none; throws Error as resolveInside() does.
std::optional<InputFile> openNamedFile(const fs::path& namedBy, std::string_view name);

/// The path itself, and then each name that its packed form can have.
std::vector<fs::path> storedForms(const fs::path& path);

/// Whether the name, less any compression, is one that weights go by. In a folder, these are the files that are packed.
bool isWeightsFile(const fs::path& path);

/// Has the checkpoint's archives name the tensors that any damage in them hits.
void nameDamageAfterTensors(const CheckpointPtr& checkpoint);

} // namespace ingot
