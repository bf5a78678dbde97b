#pragma once

#include "core/io/bytes.h"

#include <optional>

namespace ingot::onnx {

enum class WireType : std::uint8_t { Varint = 0, Fixed64 = 1, Sized = 2, Fixed32 = 5 };

/// Where one protobuf field lies. If the bytes stop inside it, `end` is past them.
struct Field {
    int number = 0;
    WireType type = WireType::Varint;
    std::uint64_t begin = 0;   ///< Of its tag.
    std::uint64_t content = 0; ///< After its tag and any length.
    std::uint64_t end = 0;
    std::uint64_t varint = 0; ///< The value of a Varint field.
};

/// Steps over protobuf fields without reading their content. Protobuf's own streams stop at 2 GiB.
class WireReader {
public:
    explicit WireReader(Bytes bytes) : bytes_(std::move(bytes)) {}

    [[nodiscard]] const Bytes& bytes() const { return bytes_; }
    /// Nothing if no field can start with the bytes there.
    std::optional<Field> fieldAt(std::uint64_t offset);
    void copy(std::uint64_t begin, std::uint64_t end, std::string& out);

private:
    /// False if it is longer than any varint.
    bool takeVarint(std::uint64_t& offset, std::uint64_t& value);
    /// The bytes at hand from `offset` on: at least one, unless it is past the end.
    std::string_view window(std::uint64_t offset);
    void moveWindow(std::uint64_t offset);

    Bytes bytes_;
    std::string window_;
    std::uint64_t windowBegin_ = 0;
};

std::uint64_t tagOf(int number, WireType type);
std::size_t varintSize(std::uint64_t value);
void appendVarint(std::string& out, std::uint64_t value);
/// The tag and the length that go before the content of a Sized field.
void appendFrame(std::string& out, int number, std::uint64_t size);

/// The messages on the way from a model to its tensors.
enum class Message : std::uint8_t { Model, Training, Function, Graph, Node, Attribute, Sparse, Tensor };

/// The message that a field holds, if that can lead to a tensor.
std::optional<Message> childOf(Message parent, const Field& field);

/// How one entry of a tensor's data field is encoded; nothing for any other field.
std::optional<WireType> dataEntryType(Message parent, const Field& field);

} // namespace ingot::onnx
