#pragma once

#include "core/io/scratch.h"
#include "core/quant/observer.h"

namespace ingot {

/// A run of an integer tensor, held exactly: a double cannot hold every 64-bit value.
class Integers {
public:
    Integers(const Tensor& tensor, std::uint64_t first, std::size_t count);

    [[nodiscard]] Extent extent() const;
    /// Stores them as an integer type of whole bytes, saturating.
    void store(DType type, std::byte* out) const;

private:
    Scratch<std::int64_t> values_;
    bool isUnsigned_; ///< The bits are those of a uint64.
};

} // namespace ingot
