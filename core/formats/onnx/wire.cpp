#include "core/formats/onnx/wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <onnx_schema.pb.h>

#include <array>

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

inline std::string_view WireReader::window(std::uint64_t offset) {
    if (offset - windowBegin_ >= window_.size()) {
        moveWindow(offset);
    }
    return std::string_view(window_).substr(offset - windowBegin_);
}

void WireReader::moveWindow(std::uint64_t offset) {
    // What follows a tensor's data is most often one more short header.
    const bool hasSkipped = offset - windowBegin_ > window_.size() + windowSize / 8;
    windowBegin_ = offset;
    window_.resize(
        std::min(hasSkipped ? windowSize / 16 : windowSize, bytes_.size() - std::min(offset, bytes_.size())));
    bytes_.read(std::min(offset, bytes_.size()), std::as_writable_bytes(std::span(window_)));
}

inline bool WireReader::takeVarint(std::uint64_t& offset, std::uint64_t& value) {
    if (const std::uint64_t at = offset - windowBegin_; at < window_.size() && (window_[at] & 0x80) == 0) {
        value = static_cast<std::uint8_t>(window_[at]);
        ++offset;
        return true;
    }
    value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const std::string_view rest = window(offset++);
        const std::uint64_t byte = rest.empty() ? 0 : static_cast<std::uint8_t>(rest.front());
        value |= (byte & 0x7F) << shift;
        if (byte < 0x80) {
            return true;
        }
    }
    return false;
}

std::optional<Field> WireReader::fieldAt(std::uint64_t offset) {
    const std::uint64_t begin = offset;
    std::uint64_t tag = 0;
    if (!takeVarint(offset, tag) || tag < 8 || tag > largestTag) {
        return std::nullopt;
    }
    const auto number = static_cast<int>(tag >> 3);
    const auto type = static_cast<WireType>(tag & 7);
    const std::uint64_t afterTag = offset;
    std::uint64_t value = 0;
    if (type == WireType::Fixed32 || type == WireType::Fixed64) {
        return Field{number, type, begin, offset, offset + (type == WireType::Fixed32 ? 4 : 8)};
    }
    if (type == WireType::Varint && takeVarint(offset, value)) {
        return Field{number, type, begin, afterTag, offset, value};
    }
    if (type == WireType::Sized && takeVarint(offset, value) && value <= largestLength) {
        return Field{number, type, begin, offset, offset + value};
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

std::uint64_t tagOf(int number, WireType type) {
    return static_cast<std::uint64_t>(number) << 3 | static_cast<std::uint64_t>(type);
}

std::size_t varintSize(std::uint64_t value) {
    return google::protobuf::io::CodedOutputStream::VarintSize64(value);
}

void appendVarint(std::string& out, std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        out += static_cast<char>(value | 0x80);
    }
    out += static_cast<char>(value);
}

void appendFrame(std::string& out, int number, std::uint64_t size) {
    appendVarint(out, tagOf(number, WireType::Sized));
    appendVarint(out, size);
}

std::optional<Message> childOf(Message parent, const Field& field) {
    constexpr std::size_t numbers = 32;
    static constexpr auto children = [] {
        std::array<std::array<std::optional<Message>, numbers>, static_cast<std::size_t>(Message::Tensor) + 1> table{};
        for (const Nesting& row : nestings) {
            table.at(static_cast<std::size_t>(row.parent)).at(static_cast<std::size_t>(row.number)) = row.child;
        }
        return table;
    }();
    const auto number = static_cast<std::size_t>(field.number);
    return field.type == WireType::Sized && number < numbers ? children[static_cast<std::size_t>(parent)][number]
                                                             : std::nullopt;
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
