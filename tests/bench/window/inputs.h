#pragma once

#include "core/model/checkpoint.h"

namespace ingot::bench {

/// Writes `count` bf16 matrices of one shape, named as in a language model with experts, and returns the path.
fs::path writeModel(const fs::path& path, std::size_t count, std::uint64_t rows, std::uint64_t cols);

} // namespace ingot::bench
