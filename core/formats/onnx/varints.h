#pragma once

#include "core/io/bytes.h"

namespace ingot::onnx {

/// The low `width` bytes of each of `count` varints, decoded on demand. Throws Error if there are not that many:
/// at once if they are few, and otherwise at the first read, naming `tensor`.
Bytes decodeVarints(Bytes varints, std::uint64_t count, std::size_t width, std::string tensor);

} // namespace ingot::onnx
