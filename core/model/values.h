#pragma once

#include "core/model/tensor.h"

namespace ingot {

/// Throws Error, with the cause, unless the tensor isReadable().
void requireReadable(const Tensor& tensor);

/// Decodes elements from row-major position `first` on, through any quantization.
/// Throws Error unless the tensor isReadable(). Floats are exact where fitsFloat(tensor.valueType()).
void readValues(const Tensor& tensor, std::uint64_t first, std::span<float> out);
void readValues(const Tensor& tensor, std::uint64_t first, std::span<double> out);

/// Decodes a rectangle of the tensor, seen as rows of `width` elements.
void readValues(const Tensor& tensor, std::uint64_t width, const Rect& rect, std::span<float> out);
void readValues(const Tensor& tensor, std::uint64_t width, const Rect& rect, std::span<double> out);

/// The stored bits of one element; for a quantized weight, of its code.
std::uint64_t readBits(const Tensor& tensor, std::uint64_t index);

/// How many of `values`, the rectangle before a conversion, lie outside what `converted` can hold.
std::uint64_t countClipped(const Tensor& converted, std::uint64_t width, const Rect& rect,
                           std::span<const float> values);

/// How many elements to read at once when they must come in row-major order.
std::uint64_t sequentialGrain(const Tensor& tensor);

/// Rectangles that cover a tensor once, cut so that each is cheap to decode. They depend on nothing but the
/// tensor, so sums merged in their order are the same for any number of threads.
class Tiling {
public:
    explicit Tiling(const Tensor& tensor);
    /// For walking two tensors of one shape together.
    Tiling(const Tensor& a, const Tensor& b);

    [[nodiscard]] std::uint64_t width() const { return width_; }
    [[nodiscard]] std::size_t size() const;
    Rect operator[](std::size_t index) const;

private:
    std::uint64_t batches_ = 1;
    std::uint64_t height_ = 1; ///< Of one batch.
    std::uint64_t width_ = 0;
    std::uint64_t tileRows_ = 1;
    std::uint64_t tileCols_ = 1;
};

} // namespace ingot
