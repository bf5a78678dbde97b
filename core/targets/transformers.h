#pragma once

#include "core/targets/target.h"

namespace ingot {

const Target& transformersTarget();

} // namespace ingot
