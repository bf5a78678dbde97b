#include "core/formats/onnx/skim.h"

#include "core/formats/onnx/wire.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/checkpoint.h"

#include <google/protobuf/io/coded_stream.h>

namespace ingot::onnx {
namespace {

/// A length is written before its message is known, as a varint padded to this many bytes.
constexpr std::size_t lengthWidth = 5;

[[noreturn]] void failAt(std::uint64_t offset) {
    fail("is not a valid ONNX model: its structure is broken at byte {}; download or export it again", offset);
}

/// Copies a file's fields into a skeleton, with an index in place of each payload.
class Skimmer {
public:
    explicit Skimmer(const Bytes& file) : reader_(file), size_(file.size()) {}

    Skimmed run() && {
        std::uint64_t offset = 0;
        bool hasGraph = false;
        bool isComplete = false;
        while (offset < size_) {
            const std::optional<Field> field = reader_.fieldAt(offset);
            if (isComplete && (!field || (field->end > size_ && !followsOpsets(*field)))) {
                result_.trailingBytes = size_ - offset;
                break;
            }
            if (!field) {
                failAt(offset);
            }
            hasGraph = hasGraph || childOf(Message::Model, *field) == Message::Graph;
            isComplete = isComplete || (hasGraph && field->number == ModelProto::kOpsetImportFieldNumber);
            offset = copyField(Message::Model, *field, field->end, 0);
        }
        if (!hasGraph) {
            fail("is not a valid ONNX model: it has no graph");
        }
        result_.missingBytes = offset - std::min(offset, size_);
        parseSkeleton();
        return std::move(result_);
    }

private:
    static bool followsOpsets(const Field& field) {
        return childOf(Message::Model, field) || field.number == ModelProto::kOpsetImportFieldNumber ||
               field.number == ModelProto::kMetadataPropsFieldNumber;
    }

    /// Returns where the next field starts.
    std::uint64_t copyField(Message parent, const Field& field, std::uint64_t parentEnd, int depth) {
        if (const auto entryType = dataEntryType(parent, field)) {
            return takePayload(field, *entryType, parentEnd);
        }
        if (const auto child = childOf(parent, field)) {
            copyMessage(*child, field, depth + (child == Message::Graph ? 1 : 0));
        } else if (field.end <= size_) {
            if (skeleton_.size() + (field.end - field.begin) > skeletonLimit) {
                fail("its graph takes more than {} without its tensors, which is the limit",
                     formatBytes(skeletonLimit));
            }
            reader_.copy(field.begin, field.end, skeleton_);
        }
        return field.end;
    }

    void copyMessage(Message message, const Field& outer, int depth) {
        enforceLimits(message, depth);
        appendVarint(skeleton_, tagOf(outer.number, WireType::Sized));
        const std::size_t lengthAt = skeleton_.size();
        skeleton_.append(lengthWidth, '\0');
        for (std::uint64_t offset = outer.content; offset < std::min(outer.end, size_);) {
            offset = copyField(message, fieldWithin(offset, outer.end), outer.end, depth);
        }
        const std::size_t length = skeleton_.size() - lengthAt - lengthWidth;
        for (std::size_t byte = 0; byte < lengthWidth; ++byte) {
            skeleton_[lengthAt + byte] =
                static_cast<char>((length >> (7 * byte) & 0x7F) | (byte + 1 < lengthWidth ? 0x80 : 0));
        }
    }

    void enforceLimits(Message message, int depth) {
        if (depth > nestingLimit) {
            fail("its graphs nest more than {} deep, which is the limit", nestingLimit);
        }
        if (message == Message::Tensor && ++tensors_ > limits::tensors) {
            fail("has more than {}, which is the limit", countOf(limits::tensors, "tensor"));
        }
        if (message != Message::Tensor && message != Message::Attribute && ++nodes_ > nodeLimit) {
            fail("has more than {}, which is the limit", countOf(nodeLimit, "node"));
        }
    }

    Field fieldWithin(std::uint64_t offset, std::uint64_t end) {
        const std::optional<Field> field = reader_.fieldAt(offset);
        if (!field || field->end > end) {
            failAt(offset);
        }
        return *field;
    }

    /// Strings, and numbers that were not packed, come one to a field: a run of them makes one payload.
    std::uint64_t takePayload(const Field& first, WireType entryType, std::uint64_t tensorEnd) {
        if (first.type != WireType::Sized && first.type != entryType) {
            failAt(first.begin);
        }
        const bool isStrings = first.number == TensorProto::kStringDataFieldNumber;
        const bool isUnpacked = first.type != WireType::Sized;
        std::string packed;
        Field last = first;
        while (isStrings || isUnpacked) {
            if (isUnpacked) {
                reader_.copy(last.content, last.end, packed);
            }
            const Field next = last.end < std::min(tensorEnd, size_) ? fieldWithin(last.end, tensorEnd) : Field();
            if (next.number != first.number || next.type != first.type) {
                break;
            }
            last = next;
        }

        Payload payload{.home = Payload::Home::Inline};
        if (last.end > size_) {
            payload.damage = "the file ends inside its data";
        } else if (isUnpacked) {
            payload.bytes = Bytes::fromString(std::move(packed));
        } else {
            const std::uint64_t begin = isStrings ? first.begin : first.content;
            payload.bytes = reader_.bytes().slice(begin, last.end - begin);
        }
        appendVarint(skeleton_, tagOf(first.number, WireType::Varint));
        appendVarint(skeleton_, result_.model.payloads.size());
        result_.model.payloads.push_back(std::move(payload));
        return last.end;
    }

    void parseSkeleton() {
        google::protobuf::io::CodedInputStream stream(
            reinterpret_cast<const std::uint8_t*>(skeleton_.data()),
            static_cast<int>(std::min(skeleton_.size(), 2 * skeletonLimit - 1)));
        // Each level is a graph, a node and an attribute; types nest below the last.
        stream.SetRecursionLimit(4 * nestingLimit);
        if (!result_.model.proto.ParseFromCodedStream(&stream)) {
            fail("is not a valid ONNX model: its description of the graph is broken; download or export it again");
        }
    }

    WireReader reader_;
    std::uint64_t size_;
    std::string skeleton_;
    Skimmed result_;
    std::uint64_t tensors_ = 0;
    std::uint64_t nodes_ = 0;
};

} // namespace

Skimmed skim(const Bytes& file) {
    return Skimmer(file).run();
}

bool looksLikeModel(std::string_view head) {
    // Writers put fields in order: the IR version, a few strings and a number, and then the graph.
    WireReader reader(Bytes::fromString(std::string(head)));
    std::optional<Field> field = reader.fieldAt(0);
    if (!field || field->number != ModelProto::kIrVersionFieldNumber || field->type != WireType::Varint) {
        return false;
    }
    while (field && field->end < head.size() && field->number < ModelProto::kGraphFieldNumber) {
        field = reader.fieldAt(field->end);
    }
    return field && field->type == WireType::Sized;
}

} // namespace ingot::onnx
