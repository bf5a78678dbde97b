#include "core/formats/onnx/graph.h"

#include "core/formats/onnx/constant.h"
#include "core/formats/onnx/sparse.h"
#include "core/formats/onnx/tensor_data.h"
#include "core/io/error.h"

#include <fmt/core.h>

#include <bit>
#include <map>
#include <utility>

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

Value*& Scope::slotOf(std::string_view name) const {
    for (std::size_t hash = std::hash<std::string_view>()(name);; ++hash) {
        if (Value*& slot = byName[hash & (byName.size() - 1)]; !slot || slot->name == name) {
            return slot;
        }
    }
}

Value* Scope::find(std::string_view name) const {
    for (const Scope* scope = this; scope && !name.empty(); scope = scope->parent) {
        if (Value* value = scope->slotOf(name)) {
            return value;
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
    if (functions.empty()) {
        return;
    }
    for (Node& node : nodes_) {
        const auto called = functions.find({node.proto->domain(), node.proto->op_type(), node.proto->overload()});
        node.callee = called == functions.end() ? nullptr : called->second;
    }
}

const Value& Graph::at(const Place& place) const {
    const Value* value = scopes_.at(place.scope).slotOf(place.name);
    if (!value) {
        fail("the graph has no value named {}", place.name);
    }
    return *value;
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

Scope& Graph::addScope(Scope scope, int names) {
    auto count = static_cast<std::size_t>(names);
    for (const NodeProto& node : scope.nodes()) {
        count += static_cast<std::size_t>(node.output_size());
    }
    scope.id = scopes_.size();
    scope.values.reserve(count);
    scope.byName = makeSlots(std::bit_ceil(2 * count));
    return scopes_.emplace_back(std::move(scope));
}

Scope& Graph::addGraph(GraphProto& proto, std::string_view label, Scope* parent, bool isTraining) {
    Scope& scope = addScope({.label = shortened(label),
                             .parent = parent,
                             .graph = &proto,
                             .imports = parent ? parent->imports : model_.proto.mutable_opset_import(),
                             .isTraining = isTraining},
                            proto.initializer_size() + proto.sparse_initializer_size() + proto.input_size());
    for (TensorProto& initializer : *proto.mutable_initializer()) {
        define(scope, initializer.name()).initializer = &initializer;
    }
    for (SparseTensorProto& sparse : *proto.mutable_sparse_initializer()) {
        define(scope, sparse.values().name()).sparse = &sparse;
    }
    for (const ValueInfoProto& input : proto.input()) {
        Value* stored = scope.slotOf(input.name());
        scope.inputs.push_back(stored ? stored : &define(scope, input.name()));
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
    Scope& scope = addScope(
        {.label = shortened("function " + proto.name()), .function = &proto, .imports = proto.mutable_opset_import()},
        proto.input_size());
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
    std::size_t nextOutput = scope.values.size();
    for (const NodeProto& proto : scope.nodes()) {
        for (const std::string& name : proto.output()) {
            if (!name.empty()) {
                define(scope, name);
            }
        }
    }
    for (NodeProto& proto : scope.nodes()) {
        Node draft{.proto = &proto,
                   .scope = &scope,
                   .op = isStandardDomain(proto.domain()) ? proto.op_type() : proto.domain() + "." + proto.op_type(),
                   .inputs = makeSlots(static_cast<std::size_t>(proto.input_size())),
                   .outputs = makeSlots(static_cast<std::size_t>(proto.output_size()))};
        addBodies(draft);
        draft.id = nodes_.size();
        Node& node = nodes_.emplace_back(std::move(draft));
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
            if (Value* value = scope.find(proto.input(static_cast<int>(slot)))) {
                node.inputs[slot] = value;
                value->uses.push_back({&node, slot});
            }
        }
        for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
            if (!proto.output(static_cast<int>(slot)).empty()) {
                node.outputs[slot] = scope.values[nextOutput++];
                node.outputs[slot]->producer = &node;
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

std::span<Value*> Graph::makeSlots(std::size_t count) {
    const std::span slots(std::pmr::polymorphic_allocator<Value*>(&memory_).allocate(count), count);
    std::ranges::fill(slots, nullptr);
    return slots;
}

Value& Graph::define(Scope& scope, const std::string& name) {
    Value& value = values_.emplace_back(
        Value{.id = values_.size(), .name = name, .scope = &scope, .uses = std::pmr::vector<Use>(&memory_)});
    scope.values.push_back(&value);
    if (Value* earlier = std::exchange(scope.slotOf(name), &value)) {
        earlier->isRedefined = value.isRedefined = true;
    }
    return value;
}

} // namespace ingot::onnx
