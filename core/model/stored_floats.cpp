#include "core/model/stored_floats.h"

#include "core/kernels/elements.h"
#include "core/model/values.h"

#include <cstring>

namespace ingot {

StoredFloats::StoredFloats(const Tensor& tensor, std::uint64_t first, std::size_t count)
    : StoredFloats(tensor, tensor.count(), {0, first, 1, count}, count) {}

StoredFloats::StoredFloats(const Tensor& tensor, std::uint64_t width, const Rect& rect, std::size_t pitch)
    : type_(!tensor.quantized && kernels::FloatSpan::takes(tensor.dtype) ? tensor.dtype : DType::F32),
      count_(rect.rows * pitch), bytes_(byteCount(type_, count_)) {
    const std::size_t size = info(type_).byteSize();
    if (type_ == DType::F32) {
        readValues(tensor, width, rect, {reinterpret_cast<float*>(bytes_.data()), rect.count()});
    } else {
        requireReadable(tensor);
        tensor.bytes.readStrided((rect.row * width + rect.col) * size, width * size, rect.cols * size,
                                 bytes_.span().first(rect.count() * size));
    }
    for (std::size_t row = rect.rows; pitch != rect.cols && row-- > 0;) {
        std::memmove(&bytes_[row * pitch * size], &bytes_[row * rect.cols * size], rect.cols * size);
        std::memset(&bytes_[(row * pitch + rect.cols) * size], 0, (pitch - rect.cols) * size);
    }
}

void StoredFloats::widen(std::span<float> out) const {
    kernels::widen(type_, bytes_.data(), out);
}

} // namespace ingot
