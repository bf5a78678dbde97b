#include "core/formats/onnx/model.h"

#include "core/io/error.h"

#include <algorithm>
#include <utility>

namespace ingot::onnx {
namespace {

struct TensorWalk {
    const std::function<void(TensorProto&, bool)>& visit;

    void walk(SparseTensorProto& sparse) const {
        if (sparse.has_values()) {
            visit(*sparse.mutable_values(), false);
        }
        if (sparse.has_indices()) {
            visit(*sparse.mutable_indices(), false);
        }
    }

    void walk(AttributeProto& attribute, bool mayBeExternal) const {
        if (attribute.has_t()) {
            visit(*attribute.mutable_t(), mayBeExternal);
        }
        for (TensorProto& tensor : *attribute.mutable_tensors()) {
            visit(tensor, mayBeExternal);
        }
        if (attribute.has_sparse_tensor()) {
            walk(*attribute.mutable_sparse_tensor());
        }
        walkAll(*attribute.mutable_sparse_tensors());
        if (attribute.has_g()) {
            walk(*attribute.mutable_g(), mayBeExternal);
        }
        walkAll(*attribute.mutable_graphs(), mayBeExternal);
    }

    void walk(NodeProto& node, bool mayBeExternal) const { walkAll(*node.mutable_attribute(), mayBeExternal); }

    void walk(GraphProto& graph, bool mayBeExternal) const {
        walkAll(*graph.mutable_node(), mayBeExternal);
        for (TensorProto& tensor : *graph.mutable_initializer()) {
            visit(tensor, mayBeExternal);
        }
        walkAll(*graph.mutable_sparse_initializer());
    }

    template <typename T, typename... Flags>
    void walkAll(Repeated<T>& items, Flags... flags) const {
        for (T& item : items) {
            walk(item, flags...);
        }
    }
};

google::protobuf::ArenaOptions arenaOptions() {
    google::protobuf::ArenaOptions options;
    options.max_block_size = 1 << 20;
    return options;
}

} // namespace

Model::Model()
    : arena_(std::make_unique<google::protobuf::Arena>(arenaOptions())),
      proto(*google::protobuf::Arena::CreateMessage<ModelProto>(arena_.get())) {}

Model::Model(const Model& other) : Model() {
    proto = other.proto;
    payloads = other.payloads;
}

NodeProto& Model::makeNode() {
    return *google::protobuf::Arena::CreateMessage<NodeProto>(arena_.get());
}

void Model::setData(TensorProto& target, Payload payload) {
    target.clear_float_data();
    target.clear_double_data();
    target.clear_int32_data();
    target.clear_int64_data();
    target.clear_uint64_data();
    target.clear_string_data();
    target.set_raw_data(static_cast<std::uint32_t>(payloads.size()));
    payloads.push_back(std::move(payload));
}

void Model::store(TensorProto& target, const Tensor& tensor) {
    target.set_data_type(onnxIdOf(tensor.dtype));
    target.mutable_dims()->Assign(tensor.shape.begin(), tensor.shape.end());
    setData(target, {.bytes = tensor.bytes});
}

void forEachTensor(ModelProto& model, const std::function<void(TensorProto&, bool)>& visit) {
    const TensorWalk tensors{visit};
    tensors.walk(*model.mutable_graph(), true);
    for (FunctionProto& function : *model.mutable_functions()) {
        tensors.walkAll(*function.mutable_node(), true);
        tensors.walkAll(*function.mutable_attribute_proto(), false);
    }
    for (TrainingProto& training : *model.mutable_training_info()) {
        if (training.has_initialization()) {
            tensors.walk(*training.mutable_initialization(), false);
        }
        if (training.has_algorithm()) {
            tensors.walk(*training.mutable_algorithm(), false);
        }
    }
}

DType dtypeOf(std::int64_t onnxId) {
    return std::in_range<int>(onnxId) ? dtypeFromOnnx(static_cast<int>(onnxId)).value_or(DType::Unknown)
                                      : DType::Unknown;
}

int onnxIdOf(DType type) {
    if (!info(type).onnxId) {
        fail("ONNX has no type {}", nameOf(type));
    }
    return *info(type).onnxId;
}

bool isStandardDomain(std::string_view domain) {
    return domain.empty() || domain == "ai.onnx";
}

std::int64_t standardOpset(const ModelProto& model) {
    const auto versionIn = [](const Repeated<OpsetProto>& imports) {
        const auto found = std::ranges::find_if(imports, isStandardDomain, &OpsetProto::domain);
        return found == imports.end() ? 0 : found->version();
    };
    std::int64_t version = versionIn(model.opset_import());
    for (int index = 0; version == 0 && index < model.functions_size(); ++index) {
        version = versionIn(model.functions(index).opset_import());
    }
    return version;
}

const AttributeProto* findAttribute(const NodeProto& node, std::string_view name) {
    const auto found = std::ranges::find(node.attribute(), name, &AttributeProto::name);
    return found == node.attribute().end() ? nullptr : &*found;
}

std::int64_t intAttribute(const NodeProto& node, std::string_view name, std::int64_t absent) {
    const AttributeProto* attribute = findAttribute(node, name);
    return attribute ? attribute->i() : absent;
}

float floatAttribute(const NodeProto& node, std::string_view name, float absent) {
    const AttributeProto* attribute = findAttribute(node, name);
    return attribute ? attribute->f() : absent;
}

bool hasOpenAttribute(const NodeProto& node) {
    return std::ranges::any_of(node.attribute(),
                               [](const auto& attribute) { return !attribute.ref_attr_name().empty(); });
}

AttributeProto& resetAttribute(NodeProto& node, std::string_view name, AttributeProto::Type type) {
    takeAttribute(node, name);
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(std::string(name));
    attribute.set_type(type);
    return attribute;
}

void setAttribute(NodeProto& node, std::string_view name, std::int64_t value) {
    resetAttribute(node, name, AttributeProto::INT).set_i(value);
}

std::optional<AttributeProto> takeAttribute(NodeProto& node, std::string_view name) {
    const AttributeProto* found = findAttribute(node, name);
    if (!found) {
        return std::nullopt;
    }
    AttributeProto taken = *found;
    eraseIf(*node.mutable_attribute(), [&](const AttributeProto& attribute) { return attribute.name() == name; });
    return taken;
}

} // namespace ingot::onnx
