#pragma once

#include "core/quant/observer.h"

namespace ingot {

/// The type that a user names. Throws Error.
DType requireDType(std::string_view spelling);

/// The tensor as plain elements of type `to`, made on demand and rounded once, to nearest even.
/// Values out of range saturate if `clamp` is set; otherwise see whyNotCast() first.
Tensor castTensor(const Tensor& source, DType to, bool clamp = false, RangeObserverPtr observer = nullptr);

/// Why values of this extent would be ruined by a cast to `to`; empty if they would not.
std::string whyNotCast(const Extent& extent, DType to);

} // namespace ingot
