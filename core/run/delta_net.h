#pragma once

#include "core/run/decoder_layer.h"

namespace ingot {

/// What the layer's output projection is given.
Matrix runDeltaNet(const DeltaNet& net, const Matrix& input);

} // namespace ingot
