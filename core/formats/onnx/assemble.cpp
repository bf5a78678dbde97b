#include "core/formats/onnx/assemble.h"

#include "core/formats/onnx/wire.h"
#include "core/io/error.h"

#include <utility>

namespace ingot::onnx {
namespace {

/// The reverse of skimming: copies a skeleton's fields, with each payload in place of its index.
class Assembler {
public:
    explicit Assembler(const Model& model)
        : payloads_(model.payloads), reader_(Bytes::fromString(model.proto.SerializeAsString())) {}

    std::vector<Bytes> run() && {
        const Field whole{.end = reader_.bytes().size()};
        measure(Message::Model, whole);
        nextSize_ = 1;
        emit(Message::Model, whole);
        flush();
        return std::move(pieces_);
    }

private:
    static bool hasOwnTags(const Field& data) { return data.number == TensorProto::kStringDataFieldNumber; }

    static std::uint64_t framedSize(const Field& field, std::uint64_t content) {
        return varintSize(tagOf(field.number, WireType::Sized)) + varintSize(content) + content;
    }

    [[nodiscard]] const Bytes& payloadOf(const Field& data) const {
        const Payload& payload = payloads_[data.varint];
        if (!payload.damage.empty()) {
            fail("a tensor cannot be exported: {}", payload.damage);
        }
        return payload.bytes;
    }

    /// Notes the size of a message and of each below it, in the order that emit() needs them.
    std::uint64_t measure(Message message, const Field& outer) {
        const std::size_t slot = sizes_.size();
        sizes_.emplace_back();
        std::uint64_t size = 0;
        for (Field field{.end = outer.content}; field.end < outer.end;) {
            field = reader_.fieldAt(field.end).value();
            if (const auto child = childOf(message, field)) {
                size += framedSize(field, measure(*child, field));
            } else if (dataEntryType(message, field)) {
                const std::uint64_t content = payloadOf(field).size();
                size += hasOwnTags(field) ? content : framedSize(field, content);
            } else {
                size += field.end - field.begin;
            }
        }
        return sizes_[slot] = size;
    }

    void emit(Message message, const Field& outer) {
        for (Field field{.end = outer.content}; field.end < outer.end;) {
            field = reader_.fieldAt(field.end).value();
            if (const auto child = childOf(message, field)) {
                emitFrame(field, sizes_[nextSize_++]);
                emit(*child, field);
            } else if (dataEntryType(message, field)) {
                if (!hasOwnTags(field)) {
                    emitFrame(field, payloadOf(field).size());
                }
                flush();
                pieces_.push_back(payloadOf(field));
            } else {
                reader_.copy(field.begin, field.end, text_);
            }
        }
    }

    void emitFrame(const Field& field, std::uint64_t content) {
        appendVarint(text_, tagOf(field.number, WireType::Sized));
        appendVarint(text_, content);
    }

    void flush() { pieces_.push_back(Bytes::fromString(std::exchange(text_, {}))); }

    std::span<const Payload> payloads_;
    WireReader reader_;
    std::vector<std::uint64_t> sizes_;
    std::size_t nextSize_ = 0;
    std::string text_;
    std::vector<Bytes> pieces_;
};

} // namespace

std::vector<Bytes> assemble(const Model& model) {
    return Assembler(model).run();
}

} // namespace ingot::onnx
