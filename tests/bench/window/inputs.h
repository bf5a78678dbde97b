#pragma once

#include "core/model/checkpoint.h"

namespace ingot::bench {

/// Writes `count` bf16 matrices of one shape, named as in a language model with experts, and returns the path.
/// Its extension says in which format: .safetensors, .gguf or .pt. The first two hold at most 2 GiB of values, in the
/// middle of each matrix, with holes between.
fs::path writeModel(const fs::path& path, std::size_t count, std::uint64_t rows, std::uint64_t cols);

} // namespace ingot::bench
