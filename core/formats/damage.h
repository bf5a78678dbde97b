#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// Adds a finding for each cause of damage among the tensors.
void reportDamage(Checkpoint& checkpoint);

} // namespace ingot
