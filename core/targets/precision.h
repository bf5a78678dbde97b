#pragma once

#include "core/targets/target.h"

namespace ingot {

/// Takes back what would round a tensor that becomes an angle, a ranking or a schedule, a computed constant, or what
/// the model's own library holds in f32. Their range fits and their error looks small, yet the model suffers.
/// A rule that selects nothing else is taken at its word. For a model that is only weights, where names must tell.
void keepPreciseTensors(const Checkpoint& source, std::span<Decision> decisions);

} // namespace ingot
