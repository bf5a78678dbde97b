#pragma once

#include "core/formats/onnx/model.h"

namespace ingot::onnx {

/// A sparse tensor as the dense one that it stands for, made on demand. A fault becomes its damage.
Tensor readSparse(const Model& model, const SparseTensorProto& proto);

} // namespace ingot::onnx
