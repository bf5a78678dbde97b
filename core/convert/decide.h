#pragma once

#include "core/convert/plan.h"
#include "core/targets/target.h"

namespace ingot {

/// What a plan does to each tensor: by its rules, by the target's, and by the values whose extents are known.
/// `source` is the prepared model; globs go by the original's names. Throws Error for a plan that cannot be carried
/// out.
std::vector<Decision> decide(const Checkpoint& original, const Checkpoint& source, const Plan& plan,
                             std::span<const std::optional<Extent>> extents);

/// Why the decision would ruin values of this extent; empty if it would not.
std::string whyRuined(const Extent& extent, const Decision& decision);

/// Whether some values would change the decision.
bool restsOnValues(const Tensor& tensor, const Decision& decision);

} // namespace ingot
