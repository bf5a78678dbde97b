#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// The name that stands for every tensor, under the name that it has.
inline constexpr std::string_view allWeights = "all";

/// What a plan can take from a training checkpoint, with what it takes by default first, which is "" for all but the
/// training state. Empty if there is nothing to choose.
std::vector<std::string> weightChoices(const Checkpoint& checkpoint);

/// Takes the model out of a training checkpoint: the tensors whose names start with `name` and a dot, without that
/// start, or for an empty name the likeliest set. Tied weights are left out where a loader ties them again, and else
/// copied. Returns the source if nothing changes. Throws Error if no tensor has such a name.
CheckpointPtr takeWeights(const CheckpointPtr& source, std::string_view name);

} // namespace ingot
