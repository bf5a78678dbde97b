#pragma once

#include "core/formats/writer.h"
#include "core/model/folder.h"

#include <set>

namespace ingot {

/// Adds to a folder's export the source's other files: its tokenizer, its configs, components that we do not read.
/// What is no part of the model is left out, and listed as that.
/// `requantized` has the prefixes of the components whose quantization changed, which outdates more of their files.
void addCompanions(const Checkpoint& checkpoint, const std::set<std::string>& requantized, const fs::path& destination,
                   Output& output);

/// By the name of a file or a folder that transformers' Trainer, accelerate or DeepSpeed write beside the weights.
bool isTrainingState(const fs::path& path, bool isFolder);

} // namespace ingot
