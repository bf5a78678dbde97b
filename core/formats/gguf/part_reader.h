#pragma once

#include "core/model/checkpoint.h"

namespace ingot::gguf {

/// Reads one file, which may be a part of a split model. Throws Error.
Checkpoint readPart(const InputFile& file);

} // namespace ingot::gguf
