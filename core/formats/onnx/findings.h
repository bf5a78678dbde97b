#pragma once

#include "core/formats/onnx/contents.h"

namespace ingot::onnx {

/// What is wrong with the file itself: bytes missing from its end, bytes after the model, or too many in all.
std::vector<Finding> fileFindings(const InputFile& file, std::uint64_t missingBytes, std::uint64_t trailingBytes);

/// What is wrong with the tensors and the graph of a model that was read to its end.
std::vector<Finding> modelFindings(const Contents& contents);

} // namespace ingot::onnx
