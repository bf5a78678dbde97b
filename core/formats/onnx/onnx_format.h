#pragma once

#include "core/formats/format.h"

namespace ingot {

const Format& onnxFormat();

} // namespace ingot
