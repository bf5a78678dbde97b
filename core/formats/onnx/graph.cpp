#include "core/formats/onnx/graph.h"

#include "core/formats/onnx/sparse.h"
#include "core/formats/onnx/tensor_data.h"

#include <fmt/core.h>

#include <map>

namespace ingot::onnx {
namespace {

/// Labels are repeated for every tensor below them, so their size must not be the file's to choose.
std::string shortened(std::string_view text) {
    constexpr std::size_t longest = 200;
    return text.size() > longest ? fmt::format("...{}", text.substr(text.size() - longest)) : std::string(text);
}

void declare(const Scope& scope, Repeated<ValueInfoProto>& declarations) {
    for (ValueInfoProto& declaration : declarations) {
        if (Value* value = scope.find(declaration.name())) {
            value->declarations.push_back(&declaration);
        }
    }
}

void addOutput(Scope& scope, const std::string& name) {
    scope.outputs.push_back(scope.find(name));
    if (scope.outputs.back()) {
        scope.outputs.back()->isOutput = true;
    }
}

} // namespace

bool Value::isStored() const {
    if (producer) {
        return producer->op == "Constant" && producer->inputs.empty() && producer->outputs.size() == 1;
    }
    return initializer != nullptr || sparse != nullptr;
}

std::string Node::label() const {
    const bool isNamed = !proto->name().empty() || proto->output().empty();
    return shortened(proto->op_type()) + " " + shortened(isNamed ? proto->name() : proto->output(0));
}

Repeated<NodeProto>& Scope::nodes() const {
    return graph ? *graph->mutable_node() : *function->mutable_node();
}

Value* Scope::find(std::string_view name) const {
    for (const Scope* scope = this; scope && !name.empty(); scope = scope->parent) {
        if (const auto found = scope->byName.find(name); found != scope->byName.end()) {
            return found->second;
        }
    }
    return nullptr;
}

Graph::Graph(Model& model) : model_(model), opset_(standardOpset(model.proto)) {
    Scope& main = addGraph(*model.proto.mutable_graph(), "", nullptr, false);
    for (TrainingProto& training : *model.proto.mutable_training_info()) {
        if (training.has_initialization()) {
            addGraph(*training.mutable_initialization(), "training initialization", nullptr, true);
        }
        if (training.has_algorithm()) {
            addGraph(*training.mutable_algorithm(), "training algorithm", &main, true);
        }
    }
    std::map<std::array<std::string_view, 3>, Scope*> functions;
    for (FunctionProto& function : *model.proto.mutable_functions()) {
        functions[{function.domain(), function.name(), function.overload()}] = &addFunction(function);
    }
    for (Node& node : nodes_) {
        const auto called = functions.find({node.proto->domain(), node.proto->op_type(), node.proto->overload()});
        node.callee = called == functions.end() ? nullptr : called->second;
    }
}

std::optional<Tensor> Graph::tensorOf(const Value* value) const {
    std::optional<Tensor> tensor;
    if (!value || !value->isStored()) {
        return tensor;
    }
    if (!value->producer) {
        tensor = value->initializer ? readTensor(model_, *value->initializer) : readSparse(model_, *value->sparse);
    } else if (value->producer->proto->attribute_size() == 1) {
        tensor = readConstant(model_, value->producer->proto->attribute(0));
    }
    if (tensor) {
        tensor->name = value->name;
    }
    return tensor;
}

Scope& Graph::addGraph(GraphProto& proto, std::string_view label, Scope* parent, bool isTraining) {
    Scope& scope = scopes_.emplace_back(Scope{.id = scopes_.size(),
                                              .label = shortened(label),
                                              .parent = parent,
                                              .graph = &proto,
                                              .imports = parent ? parent->imports : model_.proto.mutable_opset_import(),
                                              .isTraining = isTraining});
    scope.byName.reserve(static_cast<std::size_t>(proto.initializer_size()) +
                         static_cast<std::size_t>(proto.node_size()));
    for (TensorProto& initializer : *proto.mutable_initializer()) {
        define(scope, initializer.name()).initializer = &initializer;
    }
    for (SparseTensorProto& sparse : *proto.mutable_sparse_initializer()) {
        define(scope, sparse.values().name()).sparse = &sparse;
    }
    for (const ValueInfoProto& input : proto.input()) {
        const auto stored = scope.byName.find(input.name());
        scope.inputs.push_back(stored != scope.byName.end() ? stored->second : &define(scope, input.name()));
        scope.inputs.back()->isInput = true;
    }
    addNodes(scope);
    for (const ValueInfoProto& output : proto.output()) {
        addOutput(scope, output.name());
    }
    declare(scope, *proto.mutable_input());
    declare(scope, *proto.mutable_output());
    declare(scope, *proto.mutable_value_info());
    return scope;
}

Scope& Graph::addFunction(FunctionProto& proto) {
    Scope& scope = scopes_.emplace_back(Scope{.id = scopes_.size(),
                                              .label = shortened("function " + proto.name()),
                                              .function = &proto,
                                              .imports = proto.mutable_opset_import()});
    for (const std::string& input : proto.input()) {
        scope.inputs.push_back(&define(scope, input));
        scope.inputs.back()->isInput = true;
    }
    addNodes(scope);
    for (const std::string& output : proto.output()) {
        addOutput(scope, output);
    }
    declare(scope, *proto.mutable_value_info());
    return scope;
}

void Graph::addNodes(Scope& scope) {
    // Every name is defined before any is looked up, since runtimes take nodes in any order.
    std::vector<Node> pending;
    pending.reserve(static_cast<std::size_t>(scope.nodes().size()));
    for (NodeProto& proto : scope.nodes()) {
        Node& node = pending.emplace_back(Node{.proto = &proto, .scope = &scope});
        node.op = isStandardDomain(proto.domain()) ? proto.op_type() : proto.domain() + "." + proto.op_type();
        for (const std::string& name : proto.output()) {
            node.outputs.push_back(name.empty() ? nullptr : &define(scope, name));
        }
    }
    for (Node& draft : pending) {
        addBodies(draft);
        draft.id = nodes_.size();
        Node& node = nodes_.emplace_back(std::move(draft));
        for (const std::string& name : node.proto->input()) {
            Value* value = scope.find(name);
            if (value) {
                value->uses.push_back({&node, node.inputs.size()});
            }
            node.inputs.push_back(value);
        }
        for (Value* value : node.outputs) {
            if (value) {
                value->producer = &node;
            }
        }
    }
}

void Graph::addBodies(Node& node) {
    for (AttributeProto& attribute : *node.proto->mutable_attribute()) {
        const auto add = [&](GraphProto& body) {
            const std::string& outer = node.scope->label;
            const std::string label =
                fmt::format("{}{}{}: {}", outer, outer.empty() ? "" : " > ", node.label(), shortened(attribute.name()));
            node.bodies.push_back(&addGraph(body, label, node.scope, node.scope->isTraining));
        };
        if (attribute.has_g()) {
            add(*attribute.mutable_g());
        }
        std::ranges::for_each(*attribute.mutable_graphs(), add);
    }
}

Value& Graph::define(Scope& scope, const std::string& name) {
    Value& value = values_.emplace_back(Value{.id = values_.size(), .name = name, .scope = &scope});
    scope.values.push_back(&value);
    if (const auto [entry, isNew] = scope.byName.try_emplace(value.name, &value); !isNew) {
        entry->second->isRedefined = value.isRedefined = true;
        entry->second = &value;
    }
    return value;
}

} // namespace ingot::onnx
