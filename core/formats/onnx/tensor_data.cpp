#include "core/formats/onnx/tensor_data.h"

#include "core/formats/onnx/varints.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/checkpoint.h"

#include <utility>

namespace ingot::onnx {
namespace {

using PayloadIndexes = google::protobuf::RepeatedField<std::uint32_t>;

struct TypedField {
    const PayloadIndexes& payloads;
    bool isVarint;
};

TypedField typedFieldOf(const TensorProto& proto, DType dtype) {
    switch (dtype) {
    case DType::F32:
    case DType::C64:
        return {proto.float_data(), false};
    case DType::F64:
    case DType::C128:
        return {proto.double_data(), false};
    case DType::String:
        return {proto.string_data(), false};
    case DType::I64:
        return {proto.int64_data(), true};
    case DType::U32:
    case DType::U64:
        return {proto.uint64_data(), true};
    default:
        return {proto.int32_data(), dtype != DType::Unknown};
    }
}

const Bytes& intact(const Payload& payload) {
    if (!payload.damage.empty()) {
        throw Error(payload.damage);
    }
    return payload.bytes;
}

/// Unlike narrower ones, 6-bit elements come one to an entry.
Bytes packSixBits(const Bytes& entries) {
    std::string packed(divideUp(entries.size() * 6, 8) + 1, '\0');
    std::size_t bit = 0;
    for (const char entry : entries.toString()) {
        const int shifted = (entry & 0x3F) << bit % 8;
        packed[bit / 8] = static_cast<char>(packed[bit / 8] | shifted);
        packed[bit / 8 + 1] = static_cast<char>(shifted >> 8);
        bit += 6;
    }
    packed.pop_back();
    return Bytes::fromString(std::move(packed));
}

void readTypedField(const Model& model, const TensorProto& proto, Tensor& tensor) {
    const TypedField field = typedFieldOf(proto, tensor.dtype);
    std::vector<Bytes> pieces;
    for (const std::uint32_t index : field.payloads) {
        pieces.push_back(intact(model.payloads.at(index)));
    }
    const Bytes content = Bytes::join(std::move(pieces));
    if (!field.isVarint) {
        tensor.bytes = content;
        return;
    }
    const bool isSixBits = info(tensor.dtype).bits == 6;
    const std::size_t width = info(tensor.dtype).byteSize();
    const std::uint64_t entries = isSixBits ? tensor.count() : byteCount(tensor.dtype, tensor.count()) / width;
    const Bytes decoded = decodeVarints(content, entries, width, proto.name());
    tensor.bytes = isSixBits ? packSixBits(decoded) : decoded;
    tensor.editNotes().storedSize = content.size();
}

void readData(const Model& model, const TensorProto& proto, Tensor& tensor) {
    if (proto.has_raw_data() && tensor.dtype != DType::String) {
        const Payload& payload = model.payloads.at(proto.raw_data());
        tensor.file = payload.file;
        tensor.bytes = intact(payload);
    } else {
        readTypedField(model, proto, tensor);
    }
    const std::uint64_t needed = byteCount(tensor.dtype, tensor.count());
    if (info(tensor.dtype).bits != 0 && tensor.bytes.size() != needed) {
        fail("it holds {}, where {} {} takes {}", countOf(tensor.bytes.size(), "byte"), nameOf(tensor.dtype),
             formatShape(tensor.shape), needed);
    }
}

} // namespace

Shape shapeOf(const google::protobuf::RepeatedField<std::int64_t>& dimensions) {
    if (std::cmp_greater(dimensions.size(), limits::rank)) {
        fail("it has {} dimensions, and the limit is {}", dimensions.size(), limits::rank);
    }
    Shape shape(dimensions.begin(), dimensions.end());
    if (!checkedCount(shape)) {
        fail("its shape is negative or impossibly large");
    }
    return shape;
}

Tensor readTensor(const Model& model, const TensorProto& proto) {
    Tensor tensor{.name = proto.name(), .shape = {0}, .dtype = dtypeOf(proto.data_type())};
    if (tensor.dtype == DType::Unknown) {
        tensor.editNotes().foreignType = fmt::format("type {}", proto.data_type());
    }
    try {
        tensor.shape = shapeOf(proto.dims());
        readData(model, proto, tensor);
    } catch (const Error& error) {
        tensor.editNotes().damage = error.what();
    }
    return tensor;
}

} // namespace ingot::onnx
