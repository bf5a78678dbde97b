#include "core/formats/onnx/contents.h"

#include "core/formats/onnx/quantized_weights.h"
#include "core/formats/onnx/sparse.h"
#include "core/formats/onnx/tensor_data.h"
#include "core/io/error.h"
#include "core/model/name_index.h"

#include <set>
#include <unordered_map>

namespace ingot::onnx {
namespace {

/// Values that something other than a node refers to by name, with the reason to leave each as it is.
std::unordered_map<const Value*, std::string_view> referredToByName(const Graph& graph) {
    std::unordered_map<const Value*, std::string_view> reasons;
    for (const TrainingProto& training : graph.model().proto.training_info()) {
        for (const auto* bindings : {&training.initialization_binding(), &training.update_binding()}) {
            for (const EntryProto& binding : *bindings) {
                reasons[graph.scopes().front().find(binding.key())] = "training updates it";
            }
        }
    }
    for (const Scope& scope : graph.scopes()) {
        for (const AnnotationProto& annotation :
             (scope.graph ? *scope.graph : GraphProto::default_instance()).quantization_annotation()) {
            for (const EntryProto& parameter : annotation.quant_parameter_tensor_names()) {
                reasons[scope.find(parameter.value())] = "a scale or zero point";
            }
        }
    }
    return reasons;
}

class Lister {
public:
    explicit Lister(Contents& contents)
        : contents_(contents), graph_(contents.graph), referred_(referredToByName(graph_)),
          partUses_(graph_.values().size()) {}

    void run() {
        findQuantizedWeights();
        contents_.tensors.reserve(static_cast<std::size_t>(std::ranges::count_if(graph_.values(), &Value::isStored)));
        for (const Scope& scope : graph_.scopes()) {
            for (const Value* value : scope.values) {
                listValue(*value);
            }
        }
        for (const Node& node : graph_.nodes()) {
            // The fill value of ConstantOfShape is a setting, which only has a tensor's form.
            if (node.op != "Constant" && node.op != "ConstantOfShape") {
                const Value* result = node.output(0);
                listAttributes(node.proto->attribute(), result ? result->name : node.op, *node.scope, &node);
            }
        }
        for (const Scope& scope : graph_.scopes()) {
            if (scope.function) {
                listAttributes(scope.function->attribute_proto(), scope.function->name(), scope, nullptr);
            }
        }
        makeNamesUnique();
    }

private:
    void findQuantizedWeights() {
        std::set<std::pair<std::size_t, std::size_t>> counted;
        for (const Value& value : graph_.values()) {
            if (auto weight = findQuantizedWeight(graph_, value)) {
                for (const Use& use : weight->partUses) {
                    // Layers with one input share the nodes that prepare it.
                    const bool isNew = counted.emplace(use.node->id, use.slot).second;
                    partUses_[use.node->input(use.slot)->id] += isNew ? 1 : 0;
                }
                weights_.emplace(&value, std::move(*weight));
            }
        }
    }

    void listValue(const Value& value) {
        if (const auto found = weights_.find(&value); found != weights_.end()) {
            QuantizedWeight& weight = found->second;
            const std::string pinned = whyPinned(value);
            add(std::move(weight.tensor), *weight.value, pinned.empty() ? whyPinned(*weight.value) : pinned);
            return;
        }
        const std::size_t partUses = partUses_[value.id];
        if (partUses > 0 && partUses == value.uses.size() && !value.isOutput) {
            return;
        }
        if (std::optional<Tensor> tensor = graph_.tensorOf(&value)) {
            std::string pinned = whyPinned(value);
            pinned = pinned.empty() ? whyPartOfOperator(value) : pinned;
            add(std::move(*tensor), value, pinned.empty() && partUses > 0 ? "a scale or zero point" : pinned);
        }
    }

    [[nodiscard]] std::string whyPinned(const Value& value) const {
        if (value.isRedefined) {
            return "its name is defined twice";
        }
        if (const auto found = referred_.find(&value); found != referred_.end()) {
            return std::string(found->second);
        }
        const bool isTrained =
            std::ranges::any_of(value.uses, [](const Use& use) { return use.node->scope->isTraining; });
        return isTrained || value.scope->isTraining ? "part of the training graph" : "";
    }

    void add(Tensor tensor, const Value& value, std::string pinned) {
        GraphUse place{.scope = value.scope->label};
        if (value.producer && value.isStored()) {
            place.scope += place.scope.empty() ? "Constant node" : " > Constant node";
        }
        for (const Use& use : value.uses) {
            place.users.push_back(use.node->label());
        }
        tensor.sharedGraphUse = std::make_shared<const GraphUse>(std::move(place));
        if (!pinned.empty() && tensor.notes().pinned.empty()) {
            tensor.editNotes().pinned = std::move(pinned);
        }
        contents_.tensors.push_back(std::move(tensor));
        contents_.values.push_back(&value);
    }

    void listAttributes(const Repeated<AttributeProto>& attributes, const std::string& owner, const Scope& scope,
                        const Node* node) {
        const Model& model = graph_.model();
        for (const AttributeProto& attribute : attributes) {
            const auto addAttribute = [&](Tensor tensor) {
                tensor.name = tensor.name.empty() ? owner + "." + attribute.name() : tensor.name;
                GraphUse place{.scope = fmt::format("{}{}attribute {}", scope.label, scope.label.empty() ? "" : " > ",
                                                    attribute.name())};
                if (node) {
                    place.users = {node->label()};
                }
                tensor.sharedGraphUse = std::make_shared<const GraphUse>(std::move(place));
                tensor.editNotes().pinned = "an attribute, whose type its operator fixes";
                contents_.tensors.push_back(std::move(tensor));
                contents_.values.push_back(nullptr);
            };
            if (attribute.has_t()) {
                addAttribute(readTensor(model, attribute.t()));
            }
            for (const TensorProto& tensor : attribute.tensors()) {
                addAttribute(readTensor(model, tensor));
            }
            if (attribute.has_sparse_tensor()) {
                addAttribute(readSparse(model, attribute.sparse_tensor()));
            }
            for (const SparseTensorProto& sparse : attribute.sparse_tensors()) {
                addAttribute(readSparse(model, sparse));
            }
        }
    }

    /// Branches and functions may reuse a name. The first keeps it, and the others become "name#2" and so on.
    void makeNamesUnique() {
        if (NameIndex(contents_.tensors).hidden().empty()) {
            return;
        }
        std::unordered_map<std::string, std::size_t> lastNumber(contents_.tensors.size());
        std::vector<Tensor*> repeats;
        for (Tensor& tensor : contents_.tensors) {
            if (!lastNumber.try_emplace(tensor.name, 1).second) {
                repeats.push_back(&tensor);
            }
        }
        for (Tensor* tensor : repeats) {
            const std::string base = tensor->name;
            while (!lastNumber.try_emplace(tensor->name, 1).second) {
                tensor->name = fmt::format("{}#{}", base, ++lastNumber[base]);
            }
        }
    }

    Contents& contents_;
    const Graph& graph_;
    std::unordered_map<const Value*, std::string_view> referred_;
    std::unordered_map<const Value*, QuantizedWeight> weights_; ///< By their codes.
    std::vector<std::size_t> partUses_;                         ///< For each value.
};

} // namespace

Contents::Contents(Model read) : model(std::move(read)), graph(model) {
    Lister(*this).run();
}

const Contents& Contents::of(const Checkpoint& checkpoint) {
    const auto* inHalf = dynamic_cast<const InHalf*>(checkpoint.formatData.get());
    const auto* contents = dynamic_cast<const Contents*>((inHalf ? inHalf->contents : checkpoint.formatData).get());
    if (!contents) {
        fail("{}: has weights but no graph, so it cannot become an ONNX model", checkpoint.path.string());
    }
    return *contents;
}

bool InHalf::marks(const Checkpoint& checkpoint) {
    return dynamic_cast<const InHalf*>(checkpoint.formatData.get()) != nullptr;
}

} // namespace ingot::onnx
