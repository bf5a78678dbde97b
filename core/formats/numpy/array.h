#pragma once

#include "core/model/tensor.h"

namespace ingot::numpy {

inline constexpr std::string_view signature = "\x93NUMPY";

/// The tensor for an array's data, whose type is spelled as NumPy does: "<f4". If it does not hold plain numbers, or
/// the data is too short, the tensor says so. It has no name.
Tensor arrayOf(std::string_view type, Shape shape, bool columnMajor, const Bytes& data);

/// The same for the content of a `.npy` file. Throws Error, which does not name the file, for a bad header.
Tensor readNpy(const Bytes& file);

} // namespace ingot::numpy
