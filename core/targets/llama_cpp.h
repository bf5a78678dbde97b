#pragma once

#include "core/targets/target.h"

namespace ingot {

const Target& llamaCppTarget();

} // namespace ingot
