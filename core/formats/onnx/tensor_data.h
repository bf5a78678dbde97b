#pragma once

#include "core/formats/onnx/model.h"

namespace ingot::onnx {

/// Throws Error for dimensions that no tensor can have.
Shape shapeOf(const google::protobuf::RepeatedField<std::int64_t>& dimensions);

/// A tensor with packed bytes, whichever field holds its data. A fault becomes its damage.
Tensor readTensor(const Model& model, const TensorProto& proto);

} // namespace ingot::onnx
