#pragma once

#include "core/model/tensor.h"

#include <onnx_schema.pb.h>

#include <functional>

namespace ingot::onnx {

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

inline constexpr std::string_view microsoftDomain = "com.microsoft";

/// The content of one data field of a tensor. Strings keep their tags and lengths.
struct Payload {
    enum class Home : std::uint8_t { Inline, External, None };

    Bytes bytes;
    Home home = Home::None; ///< Where the source kept it.
    std::uint32_t file = 0; ///< Which of Checkpoint::files that is.
    std::string damage;     ///< Why it cannot be read.
};

/// An ONNX model without its weights in memory: the skeleton, and where the data of its tensors lies.
class Model {
    /// A graph is hundreds of thousands of small objects, which would take longer to free than to parse.
    std::unique_ptr<google::protobuf::Arena> arena_;

public:
    Model();
    Model(const Model& other);
    Model(Model&&) = default;

    ModelProto& proto;
    std::vector<Payload> payloads;

    /// An empty node that lives as long as the model.
    NodeProto& makeNode();

    /// Makes a payload the raw data of a tensor, in place of any data that it had.
    void setData(TensorProto& target, Payload payload);
    /// Gives `target` the type, shape and bytes of a plain tensor. Its name stays.
    void store(TensorProto& target, const Tensor& tensor);
};

/// Visits every tensor. `mayBeExternal` is false where onnx's loader does not look for external data.
void forEachTensor(ModelProto& model, const std::function<void(TensorProto& tensor, bool mayBeExternal)>& visit);

/// Unknown for an id that is not in the dtype table.
DType dtypeOf(std::int64_t onnxId);
int onnxIdOf(DType type);

bool isStandardDomain(std::string_view domain);
/// The version of the standard operators; 0 if there is none. It holds in functions too: one may name an older
/// version only if its operators are the same in both.
std::int64_t standardOpset(const ModelProto& model);

/// Null if the node has none of this name.
const AttributeProto* findAttribute(const NodeProto& node, std::string_view name);
std::int64_t intAttribute(const NodeProto& node, std::string_view name, std::int64_t absent);
float floatAttribute(const NodeProto& node, std::string_view name, float absent);
/// Whether an attribute of a node in a function is left to the function's callers.
bool hasOpenAttribute(const NodeProto& node);

/// An attribute of this name and type with no value yet, in place of any that the node had.
AttributeProto& resetAttribute(NodeProto& node, std::string_view name, AttributeProto::Type type);
void setAttribute(NodeProto& node, std::string_view name, std::int64_t value);
std::optional<AttributeProto> takeAttribute(NodeProto& node, std::string_view name);

/// Removes the items that match, in linear time. The others keep their order and their addresses.
template <typename T, typename Predicate>
void eraseIf(Repeated<T>& items, const Predicate& matches) {
    int kept = 0;
    for (int index = 0; index < items.size(); ++index) {
        if (!matches(items.Get(index))) {
            items.SwapElements(kept++, index);
        }
    }
    items.DeleteSubrange(kept, items.size() - kept);
}

} // namespace ingot::onnx
