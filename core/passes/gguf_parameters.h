#pragma once

#include "core/family/decoder_config.h"
#include "core/model/checkpoint.h"

namespace ingot {

/// Says in GGUF's metadata what the config says. Throws Error for what llama.cpp cannot be told.
void declareParameters(const DecoderConfig& config, Checkpoint& gguf);

} // namespace ingot
