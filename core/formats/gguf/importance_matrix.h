#pragma once

#include "core/io/input_file.h"

#include <map>
#include <vector>

namespace ingot::gguf {

/// For each weight, by its GGUF name: the mean square of each of its inputs, for each expert in turn.
using ImportanceMatrix = std::map<std::string, std::shared_ptr<const std::vector<float>>, std::less<>>;

/// Reads what llama-imatrix writes, as GGUF or in its older form. Throws Error.
ImportanceMatrix readImportanceMatrix(const InputFile& file);

} // namespace ingot::gguf
