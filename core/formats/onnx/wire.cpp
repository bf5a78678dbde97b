#include "core/formats/onnx/wire.h"

#include <onnx_schema.pb.h>

#include <array>
#include <bit>

namespace ingot::onnx {
namespace {

/// An archive keeps this much after any structure in its frame, so that a skim decodes no weights.
constexpr std::uint64_t windowSize = 4 << 10;
constexpr std::uint64_t largestTag = 0xFFFF'FFFF;
constexpr std::uint64_t largestLength = std::uint64_t{1} << 56;

struct Nesting {
    Message parent;
    int number;
    Message child;
};

constexpr auto nestings = std::to_array<Nesting>({
    {Message::Model, ModelProto::kGraphFieldNumber, Message::Graph},
    {Message::Model, ModelProto::kTrainingInfoFieldNumber, Message::Training},
    {Message::Model, ModelProto::kFunctionsFieldNumber, Message::Function},
    {Message::Training, TrainingProto::kInitializationFieldNumber, Message::Graph},
    {Message::Training, TrainingProto::kAlgorithmFieldNumber, Message::Graph},
    {Message::Function, FunctionProto::kNodeFieldNumber, Message::Node},
    {Message::Function, FunctionProto::kAttributeProtoFieldNumber, Message::Attribute},
    {Message::Graph, GraphProto::kNodeFieldNumber, Message::Node},
    {Message::Graph, GraphProto::kInitializerFieldNumber, Message::Tensor},
    {Message::Graph, GraphProto::kSparseInitializerFieldNumber, Message::Sparse},
    {Message::Node, NodeProto::kAttributeFieldNumber, Message::Attribute},
    {Message::Attribute, AttributeProto::kTFieldNumber, Message::Tensor},
    {Message::Attribute, AttributeProto::kTensorsFieldNumber, Message::Tensor},
    {Message::Attribute, AttributeProto::kGFieldNumber, Message::Graph},
    {Message::Attribute, AttributeProto::kGraphsFieldNumber, Message::Graph},
    {Message::Attribute, AttributeProto::kSparseTensorFieldNumber, Message::Sparse},
    {Message::Attribute, AttributeProto::kSparseTensorsFieldNumber, Message::Sparse},
    {Message::Sparse, SparseTensorProto::kValuesFieldNumber, Message::Tensor},
    {Message::Sparse, SparseTensorProto::kIndicesFieldNumber, Message::Tensor},
});

} // namespace

std::optional<Field> WireReader::fieldAt(std::uint64_t offset) {
    Field field{.begin = offset};
    const std::uint64_t tag = takeVarint(offset).value_or(0);
    if (tag < 8 || tag > largestTag) {
        return std::nullopt;
    }
    field.number = static_cast<int>(tag >> 3);
    field.type = static_cast<WireType>(tag & 7);
    field.content = offset;
    if (field.type == WireType::Fixed32 || field.type == WireType::Fixed64) {
        field.end = offset + (field.type == WireType::Fixed32 ? 4 : 8);
        return field;
    }
    const std::optional<std::uint64_t> number = takeVarint(offset);
    if (number && field.type == WireType::Varint) {
        field.varint = *number;
        field.end = offset;
        return field;
    }
    if (number && field.type == WireType::Sized && *number <= largestLength) {
        field.content = offset;
        field.end = offset + *number;
        return field;
    }
    return std::nullopt;
}

void WireReader::copy(std::uint64_t begin, std::uint64_t end, std::string& out) {
    end = std::min(end, bytes_.size());
    while (begin < end) {
        const std::string_view part = window(begin).substr(0, end - begin);
        out += part;
        begin += part.size();
    }
}

std::optional<std::uint64_t> WireReader::takeVarint(std::uint64_t& offset) {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const std::string_view rest = window(offset++);
        const std::uint64_t byte = rest.empty() ? 0 : static_cast<std::uint8_t>(rest.front());
        value |= (byte & 0x7F) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    return std::nullopt;
}

std::string_view WireReader::window(std::uint64_t offset) {
    if (offset < windowBegin_ || offset - windowBegin_ >= window_.size()) {
        if (offset >= bytes_.size()) {
            return {};
        }
        windowBegin_ = offset;
        window_.resize(std::min(windowSize, bytes_.size() - offset));
        bytes_.read(offset, std::as_writable_bytes(std::span(window_)));
    }
    return std::string_view(window_).substr(offset - windowBegin_);
}

std::uint64_t tagOf(int number, WireType type) {
    return static_cast<std::uint64_t>(number) << 3 | static_cast<std::uint64_t>(type);
}

std::size_t varintSize(std::uint64_t value) {
    return divideUp(std::bit_width(value | 1), 7);
}

void appendVarint(std::string& out, std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        out += static_cast<char>(value | 0x80);
    }
    out += static_cast<char>(value);
}

std::optional<Message> childOf(Message parent, const Field& field) {
    const auto* nesting = std::ranges::find_if(
        nestings, [&](const Nesting& row) { return row.parent == parent && row.number == field.number; });
    return nesting != nestings.end() && field.type == WireType::Sized ? std::optional(nesting->child) : std::nullopt;
}

std::optional<WireType> dataEntryType(Message parent, const Field& field) {
    switch (parent == Message::Tensor ? field.number : 0) {
    case TensorProto::kFloatDataFieldNumber:
        return WireType::Fixed32;
    case TensorProto::kDoubleDataFieldNumber:
        return WireType::Fixed64;
    case TensorProto::kInt32DataFieldNumber:
    case TensorProto::kInt64DataFieldNumber:
    case TensorProto::kUint64DataFieldNumber:
        return WireType::Varint;
    case TensorProto::kStringDataFieldNumber:
    case TensorProto::kRawDataFieldNumber:
        return WireType::Sized;
    default:
        return std::nullopt;
    }
}

} // namespace ingot::onnx
