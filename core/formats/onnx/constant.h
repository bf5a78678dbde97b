#pragma once

#include "core/formats/onnx/model.h"

namespace ingot::onnx {

/// The tensor that an attribute of a Constant node stands for; nothing if it has no value of its own.
std::optional<Tensor> readConstant(const Model& model, const AttributeProto& attribute);

} // namespace ingot::onnx
