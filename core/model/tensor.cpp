#include "core/model/tensor.h"
#include "core/model/transposed.h"

#include <algorithm>

namespace ingot {

std::optional<std::uint64_t> checkedCount(std::span<const std::uint64_t> shape) {
    // Zeros are left out of the check, so that no product of some of the dimensions overflows either.
    std::uint64_t count = 1;
    for (const std::uint64_t dimension : shape) {
        if (__builtin_mul_overflow(count, std::max<std::uint64_t>(dimension, 1), &count) || count > std::uint64_t{1}
                                                                                                        << 56) {
            return std::nullopt;
        }
    }
    return std::ranges::count(shape, 0) == 0 ? count : 0;
}

std::uint64_t Tensor::count() const {
    return checkedCount(shape).value_or(0);
}

std::uint64_t Tensor::storedSize() const {
    std::uint64_t size = 0;
    for (const Tensor& part : parts()) {
        size += part.notes().storedSize.value_or(part.bytes.size());
    }
    return size;
}

std::string Tensor::typeLabel() const {
    if (quantized) {
        return quantized->scheme;
    }
    return notes().foreignType.empty() ? std::string(nameOf(dtype)) : notes().foreignType;
}

DType Tensor::valueType() const {
    return quantized ? quantized->floatType : dtype;
}

bool Tensor::isReadable() const {
    return (quantized || hasValues(dtype)) && notes().damage.empty();
}

std::span<const Tensor> Tensor::parts() const {
    return quantized ? std::span(quantized->parts) : std::span(this, 1);
}

const Notes& Tensor::notes() const {
    static const Notes none;
    return sharedNotes ? *sharedNotes : none;
}

Notes& Tensor::editNotes() {
    const auto own = std::make_shared<Notes>(notes());
    sharedNotes = own;
    return *own;
}

const GraphUse& Tensor::graphUse() const {
    static const GraphUse none;
    return sharedGraphUse ? *sharedGraphUse : none;
}

void Quantized::acceptStored() {
    encoding.complete();
    encoding.validate();
    if (isStoredTransposed) {
        encoding = transposed(encoding);
    }
}

Tensor withQuantized(const Tensor& tensor, DType codeType, Quantized quantized) {
    Tensor result = tensor;
    result.dtype = codeType;
    result.bytes = {};
    result.quantized = std::make_shared<const Quantized>(std::move(quantized));
    return result;
}

void renamePrefix(Tensor& tensor, std::string_view from, std::string_view to) {
    if (tensor.name.starts_with(from)) {
        tensor.name.replace(0, from.size(), to);
    }
    if (tensor.quantized) {
        Quantized renamed = *tensor.quantized;
        for (Tensor& part : renamed.parts) {
            renamePrefix(part, from, to);
        }
        tensor.quantized = std::make_shared<const Quantized>(std::move(renamed));
    }
}

} // namespace ingot
