#pragma once

#include "core/formats/writer.h"

#include <nlohmann/json_fwd.hpp>

#include <set>

// What transformers, diffusers, sentence-transformers and vLLM take from a model's folder, by the files' names.

namespace ingot {

/// Whether loaders look for a file of this name beside the weights: a config, a tokenizer, an index, the model's code.
bool isLoaderFile(const fs::path& name);
bool isQuantizationConfig(const fs::path& name);
bool isTokenizerFile(const fs::path& name);
/// Whether the name, less any compression, ends as weights in any format do.
bool isNamedLikeWeights(const fs::path& name);

/// Whether weights lie right in the folder.
bool holdsWeights(const fs::path& folder);
/// Whether it has weights and their config, or lists the subfolders that do.
bool isModelFolder(const fs::path& folder);
/// The subfolders that a pipeline's `model_index.json`, or a `modules.json`, names.
std::set<std::string> declaredParts(const fs::path& folder);

/// A config or a list of parts; null if it is missing or cannot be read.
nlohmann::json readSmallJson(const fs::path& path);

/// The file that is the model of a folder without weights in shards: its one ONNX model or GGUF. Nothing if there is
/// none; throws Error if there are several.
std::optional<fs::path> loneModelFile(const fs::path& folder);
/// Which part of a split GGUF a name stands for, from 1; 0 for any other name.
std::uint32_t splitPartOf(const fs::path& name);

/// The weights that loaders take from a folder now, and would pass over for a new file of this name.
std::optional<fs::path> shadowedBy(const fs::path& newFile);

/// The files of an earlier model in `destination` that loaders would use along with a folder's export, or in its
/// place. They are named like the output's own.
std::vector<fs::path> staleFiles(const Output& output, const fs::path& destination);

/// Files arrive in a folder in the order of this rank, and leave it in the opposite one: nothing loads until the last
/// is there.
int arrivalRank(const fs::path& name);

} // namespace ingot
