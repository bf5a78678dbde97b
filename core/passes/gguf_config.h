#pragma once

#include "core/family/decoder_config.h"
#include "core/model/checkpoint.h"

namespace ingot {

/// The family of a GGUF's architecture; null if Ingot does not know it.
const DecoderFamily* familyOfGguf(const Checkpoint& gguf);
/// The config.json that a GGUF of a known family stands for. Throws Error.
Json configOfGguf(const Checkpoint& gguf);

} // namespace ingot
