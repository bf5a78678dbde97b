#pragma once

#include "core/convert/plan.h"
#include "core/model/checkpoint.h"

namespace ingot {

/// The model that a plan's rules apply to: the source after the plan's passes, or the source itself if there are none.
/// Every source tensor keeps its index, and those that passes add come after them. Throws Error.
CheckpointPtr prepare(const CheckpointPtr& source, const Plan& plan);

/// Some of the original's tensors, which are ascending, and then those that passes made of them.
std::vector<std::size_t> withOffspring(const Checkpoint& original, const Checkpoint& prepared,
                                       std::span<const std::size_t> tensors);

/// The plan without all that prepare() does not read.
Plan preparationOf(const Plan& plan);

} // namespace ingot
