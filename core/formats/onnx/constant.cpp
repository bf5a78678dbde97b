#include "core/formats/onnx/constant.h"

#include "core/formats/onnx/sparse.h"
#include "core/formats/onnx/tensor_data.h"
#include "core/formats/onnx/wire.h"

namespace ingot::onnx {
namespace {

template <typename Numbers>
Tensor numbers(DType dtype, const Shape& shape, const Numbers& items) {
    const std::span view(items.data(), static_cast<std::size_t>(items.size()));
    return {.shape = shape, .dtype = dtype, .bytes = Bytes::copyOf(view)};
}

/// Framed as in a tensor's own field, so that equal strings have equal bytes wherever they live.
template <typename Strings>
Tensor strings(Shape shape, const Strings& items) {
    std::string framed;
    for (const std::string& item : items) {
        appendFrame(framed, TensorProto::kStringDataFieldNumber, item.size());
        framed += item;
    }
    return {.shape = std::move(shape), .dtype = DType::String, .bytes = Bytes::fromString(std::move(framed))};
}

} // namespace

std::optional<Tensor> readConstant(const Model& model, const AttributeProto& attribute) {
    const std::string& name = attribute.name();
    const auto length = [](const auto& items) { return Shape{static_cast<std::uint64_t>(items.size())}; };
    if (!attribute.ref_attr_name().empty()) {
        return std::nullopt;
    }
    if (attribute.has_t()) {
        return readTensor(model, attribute.t());
    }
    if (attribute.has_sparse_tensor()) {
        return readSparse(model, attribute.sparse_tensor());
    }
    if (name == "value_float") {
        return numbers(DType::F32, {}, std::array{attribute.f()});
    }
    if (name == "value_floats") {
        return numbers(DType::F32, length(attribute.floats()), attribute.floats());
    }
    if (name == "value_int") {
        return numbers(DType::I64, {}, std::array{attribute.i()});
    }
    if (name == "value_ints") {
        return numbers(DType::I64, length(attribute.ints()), attribute.ints());
    }
    if (name == "value_string") {
        return strings({}, std::array{attribute.s()});
    }
    if (name == "value_strings") {
        return strings(length(attribute.strings()), attribute.strings());
    }
    return std::nullopt;
}

} // namespace ingot::onnx
