#include "core/formats/onnx/assemble.h"

#include "core/formats/onnx/wire.h"
#include "core/io/error.h"

namespace ingot::onnx {
namespace {

/// The reverse of skimming: copies a skeleton, with each payload in place of its index.
class Assembler {
public:
    explicit Assembler(const Model& model)
        : payloads_(model.payloads), reader_(Bytes::fromString(model.proto.SerializeAsString())) {}

    std::vector<Bytes> run() && {
        measure(Message::Model, {.end = reader_.bytes().size()});
        std::string text;
        std::vector<std::pair<std::size_t, const Bytes*>> insertions;
        std::uint64_t copied = 0;
        for (const Splice& splice : splices_) {
            reader_.copy(copied, splice.begin, text);
            copied = splice.end;
            if (splice.isFramed()) {
                appendFrame(text, splice.number, splice.size);
            }
            if (splice.payload) {
                insertions.emplace_back(text.size(), splice.payload);
            }
        }
        reader_.copy(copied, reader_.bytes().size(), text);

        const Bytes structure = Bytes::fromString(std::move(text));
        std::vector<Bytes> pieces;
        pieces.reserve(2 * insertions.size() + 1);
        std::size_t taken = 0;
        for (const auto& [offset, payload] : insertions) {
            pieces.push_back(structure.slice(taken, offset - taken));
            pieces.push_back(*payload);
            taken = offset;
        }
        pieces.push_back(structure.slice(taken, structure.size() - taken));
        return pieces;
    }

private:
    /// Bytes of the skeleton to replace: a whole data field, or the tag and length of a message that holds one.
    struct Splice {
        std::uint64_t begin = 0;
        std::uint64_t end = 0;
        int number = 0;
        std::uint64_t size = 0; ///< Of the field's content in the file.
        const Bytes* payload = nullptr;

        /// Strings bring their own tags and lengths.
        [[nodiscard]] bool isFramed() const {
            return payload == nullptr || number != TensorProto::kStringDataFieldNumber;
        }
        [[nodiscard]] std::uint64_t fieldSize() const {
            return size + (isFramed() ? varintSize(tagOf(number, WireType::Sized)) + varintSize(size) : 0);
        }
    };

    /// Notes the splices inside a message, in order, and returns its size in the file.
    std::uint64_t measure(Message message, const Field& outer) {
        std::uint64_t size = 0;
        for (std::uint64_t offset = outer.content; offset < outer.end;) {
            const Field field = reader_.fieldAt(offset).value();
            size += measureField(message, field);
            offset = field.end;
        }
        return size;
    }

    std::uint64_t measureField(Message parent, const Field& field) {
        if (dataEntryType(parent, field)) {
            const Payload& payload = payloads_[field.varint];
            if (!payload.damage.empty()) {
                fail("a tensor cannot be exported: {}", payload.damage);
            }
            splices_.push_back({field.begin, field.end, field.number, payload.bytes.size(), &payload.bytes});
            return splices_.back().fieldSize();
        }
        if (const auto child = childOf(parent, field)) {
            const std::size_t slot = splices_.size();
            splices_.push_back({field.begin, field.content, field.number});
            const std::uint64_t size = measure(*child, field);
            if (splices_.size() > slot + 1) {
                splices_[slot].size = size;
                return splices_[slot].fieldSize();
            }
            splices_.pop_back();
        }
        return field.end - field.begin;
    }

    std::span<const Payload> payloads_;
    WireReader reader_;
    std::vector<Splice> splices_;
};

} // namespace

std::vector<Bytes> assemble(const Model& model) {
    return Assembler(model).run();
}

} // namespace ingot::onnx
