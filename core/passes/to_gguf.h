#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// A model folder's language model as llama.cpp expects it: its names, its order of rows, and its config and tokenizer
/// as metadata. A tensor that its family does not have is pinned. Throws Error.
CheckpointPtr toGguf(const Checkpoint& source);

/// How the reason starts for which toGguf() pins a tensor.
inline constexpr std::string_view unknownToFamily = "not a tensor that llama.cpp knows in ";

} // namespace ingot
