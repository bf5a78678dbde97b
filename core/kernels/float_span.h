#pragma once

#include "core/dtype/dtype.h"

#include <concepts>

namespace ingot::kernels {

/// Elements of f32, f16 or bf16, as a file stores them. The kernels widen them in registers, which saves a pass.
struct FloatSpan {
    FloatSpan(DType type, const std::byte* data, std::size_t size) : type(type), data(data), size(size) {}
    template <std::convertible_to<std::span<const float>> Floats>
    FloatSpan(const Floats& floats)
        : FloatSpan(DType::F32, reinterpret_cast<const std::byte*>(std::data(floats)), std::size(floats)) {}

    static bool takes(DType type) { return type == DType::F32 || type == DType::F16 || type == DType::BF16; }

    [[nodiscard]] FloatSpan subspan(std::size_t first, std::size_t count) const {
        return {type, data + first * (type == DType::F32 ? 4 : 2), count};
    }

    DType type;
    const std::byte* data;
    std::size_t size;
};

} // namespace ingot::kernels
