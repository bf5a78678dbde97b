#pragma once

#include "core/convert/plan.h"
#include "core/targets/target.h"

namespace ingot {

/// What a plan does to each tensor: by its rules, by the target's, and by the values whose extents are known.
/// Throws Error for a plan that cannot be carried out.
std::vector<Decision> decide(const Checkpoint& source, const Plan& plan,
                             std::span<const std::optional<Extent>> extents);

/// Why the decision would ruin values of this extent; empty if it would not.
std::string whyRuined(const Extent& extent, const Decision& decision);

/// Whether some values would change the decision.
bool restsOnValues(const Tensor& tensor, const Decision& decision);

} // namespace ingot
