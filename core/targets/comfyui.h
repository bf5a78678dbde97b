#pragma once

#include "core/targets/target.h"

namespace ingot {

const Target& comfyUiTarget();

} // namespace ingot
