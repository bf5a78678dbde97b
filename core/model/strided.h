#pragma once

#include "core/model/tensor.h"

namespace ingot {

/// Where a tensor's elements lie in a storage, and how they are spelled, as PyTorch and NumPy describe it.
struct StridedView {
    DType dtype = DType::F32; ///< Of whole bytes.
    Shape shape;
    std::vector<std::uint64_t> strides; ///< In elements, as is the offset.
    std::uint64_t offset = 0;
    bool isBigEndian = false;
    bool isNegated = false;    ///< Floats and complex numbers only.
    bool isConjugated = false; ///< Complex numbers only.

    auto operator<=>(const StridedView&) const = default;
};

/// A view may repeat its storage's elements, but only up to this size.
inline constexpr std::uint64_t largestExpansion = std::uint64_t{4} << 30;

/// The strides of a packed array whose last index runs fastest, or with `columnMajor` its first.
std::vector<std::uint64_t> packedStrides(const Shape& shape, bool columnMajor = false);

/// The view's elements, packed, little-endian and row-major: a range of the storage if they lie so, and else gathered
/// on demand. Throws Error, with a cause that can follow a tensor's name, if the view does not fit the storage.
Bytes packedBytes(const Bytes& storage, const StridedView& view);

} // namespace ingot
