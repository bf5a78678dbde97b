#pragma once

#include "core/io/scratch.h"
#include "core/kernels/float_span.h"
#include "core/model/tensor.h"

namespace ingot {

/// Some of a readable tensor's values, for the kernels: as they are stored if they take that type, and else as f32.
class StoredFloats {
public:
    /// From row-major position `first` on.
    StoredFloats(const Tensor& tensor, std::uint64_t first, std::size_t count);
    /// A rectangle of the tensor, seen as rows of `width`. Its rows are padded with zeros to `pitch`.
    StoredFloats(const Tensor& tensor, std::uint64_t width, const Rect& rect, std::size_t pitch);

    [[nodiscard]] kernels::FloatSpan span() const { return {type_, bytes_.data(), count_}; }
    /// Fills `out`, of the same size.
    void widen(std::span<float> out) const;

private:
    DType type_;
    std::size_t count_;
    Scratch<std::byte> bytes_;
};

} // namespace ingot
