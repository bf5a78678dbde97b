#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// A GGUF as a model folder. One of a known family gets its original names and order of rows back, with a config and a
/// tokenizer; any other keeps GGUF's names. Quantized weights become f32, which holds them exactly. Throws Error.
CheckpointPtr fromGguf(const Checkpoint& gguf);

/// A model as it is best compared with another. If only it is a GGUF, that is fromGguf() without what it leaves out,
/// so that tensors pair by their roles. Its weights then stay quantized.
CheckpointPtr comparableWith(const CheckpointPtr& model, const Checkpoint& other);

} // namespace ingot
