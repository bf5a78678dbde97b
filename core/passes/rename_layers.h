#pragma once

#include "core/family/image_names.h"
#include "core/model/checkpoint.h"

namespace ingot {

enum class Towards : std::uint8_t { Original, Other };

/// Gives a model's tensors the names on one side of a table, fusing and reordering rows where that needs it. Only a
/// table that splits nothing goes towards the other names. A tensor that it lacks is pinned. Throws Error.
void renameLayers(Checkpoint& model, family::Naming naming, Towards towards);

/// Why renameLayers() leaves out a tensor whose values the export still holds.
inline constexpr std::string_view isFusedAway = "its rows are fused into the layer before it";
/// Why renameLayers() pins a tensor.
inline constexpr std::string_view hasNoOtherName = "not a tensor whose name in ComfyUI Ingot knows";

} // namespace ingot
