#pragma once

#include "core/formats/format.h"

namespace ingot {

const Format& safetensorsFormat();

} // namespace ingot
