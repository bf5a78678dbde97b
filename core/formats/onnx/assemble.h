#pragma once

#include "core/formats/onnx/model.h"

namespace ingot::onnx {

/// The model's file, as pieces of its skeleton with the payloads between them. No payload is read.
/// Throws Error if one is damaged.
std::vector<Bytes> assemble(const Model& model);

} // namespace ingot::onnx
