#pragma once

#include "core/family/decoder_config.h"
#include "core/run/decoder_layer.h"

namespace ingot {

/// The rope of a layer with heads of this size. A local one has a base of its own, and no scaling.
/// `longest` is the number of tokens in the longest window. Throws Error.
Rope ropeOf(const DecoderConfig& config, std::size_t headSize, bool isLocal, std::size_t longest);

} // namespace ingot
