#include "core/formats/onnx/passes/editor.h"

#include "core/quant/cast.h"

#include <fmt/core.h>

#include <ranges>
#include <utility>

namespace ingot::onnx {

Editor::Editor(Model& model)
    : model_(model), graph_(model), atStart_(graph_.scopes().size()), before_(graph_.nodes().size()),
      after_(graph_.nodes().size()) {
    for (const Scope& scope : graph_.scopes() | std::views::drop(1)) {
        for (const Value* value : scope.values) {
            names_.insert(value->name);
        }
    }
}

std::string Editor::freshName(const std::string& wanted) {
    std::string name = wanted;
    while (graph_.scopes().front().slotOf(name) != nullptr || !names_.insert(name).second) {
        name = fmt::format("{}_{}", wanted, ++clashes_[wanted] + 1);
    }
    return name;
}

NodeProto& Editor::add(Additions& spot, std::string_view op, Names inputs, const std::string& output) {
    NodeProto& node = *spot.emplace_back(&model_.makeNode());
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    node.add_output(output);
    node.set_op_type(std::string(op));
    return node;
}

NodeProto& Editor::addBefore(const Node& node, std::string_view op, Names inputs, const std::string& output) {
    return add(before_[node.id], op, inputs, output);
}

NodeProto& Editor::addAfter(const Node& node, std::string_view op, Names inputs, const std::string& output) {
    return add(after_[node.id], op, inputs, output);
}

NodeProto& Editor::addAfter(const Value& value, std::string_view op, Names inputs, const std::string& output) {
    return add(value.producer ? after_[value.producer->id] : atStart_[value.scope->id], op, inputs, output);
}

void Editor::addCast(const Value& after, const std::string& input, DType to, const std::string& output) {
    setAttribute(addAfter(after, "Cast", {input}, output), "to", onnxIdOf(to));
}

TensorProto& Editor::define(const Scope& scope, const std::string& name, const Tensor& tensor) {
    TensorProto& proto =
        scope.graph ? *scope.graph->add_initializer()
                    : *resetAttribute(add(atStart_[scope.id], "Constant", {}, name), "value", AttributeProto::TENSOR)
                           .mutable_t();
    proto.set_name(name);
    model_.store(proto, tensor);
    return proto;
}

std::string Editor::addConstant(const Scope& scope, const Tensor& tensor) {
    return define(scope, freshName(tensor.name), tensor).name();
}

std::string Editor::addScalar(const Scope& scope, const std::string& name, float number, DType type) {
    const Tensor single{.name = name, .dtype = DType::F32, .bytes = Bytes::copyOf<float>({&number, 1})};
    return addConstant(scope, castTensor(single, type));
}

void Editor::replace(const Value& stored, const Tensor& tensor) {
    TensorProto* proto = stored.initializer;
    if (stored.producer) {
        NodeProto& constant = *stored.producer->proto;
        if (!constant.attribute(0).has_t()) {
            constant.clear_attribute();
            resetAttribute(constant, "value", AttributeProto::TENSOR);
        }
        proto = constant.mutable_attribute(0)->mutable_t();
    }
    model_.store(*proto, tensor);
    retype(stored, tensor.dtype);
}

void Editor::retype(const Value& value, DType type) {
    for (ValueInfoProto* declaration : value.declarations) {
        if (declaration->type().has_tensor_type()) {
            declaration->mutable_type()->mutable_tensor_type()->set_elem_type(onnxIdOf(type));
        }
    }
}

void Editor::redirect(const Value& value, const std::string& name) {
    for (const Use& use : value.uses) {
        setInput(*use.node, use.slot, name);
    }
}

void Editor::setInput(const Node& node, std::size_t slot, const std::string& name) {
    while (std::cmp_less_equal(node.proto->input_size(), slot)) {
        node.proto->add_input();
    }
    node.proto->set_input(static_cast<int>(slot), name);
}

void Editor::moveToMicrosoftDomain(NodeProto& node, const Scope& scope) {
    node.set_domain(std::string(microsoftDomain));
    for (Repeated<OpsetProto>* imports : {model_.proto.mutable_opset_import(), scope.imports}) {
        if (std::ranges::find(*imports, microsoftDomain, &OpsetProto::domain) == imports->end()) {
            OpsetProto& import = *imports->Add();
            import.set_domain(std::string(microsoftDomain));
            import.set_version(1);
        }
    }
}

void Editor::remove(const Node& node) {
    removed_.insert(node.proto);
}

void Editor::remove(const Value& value) {
    removed_.insert({value.initializer, value.sparse, value.producer ? value.producer->proto : nullptr});
    undeclare(value);
}

void Editor::undeclare(const Value& value) {
    removed_.insert(value.declarations.begin(), value.declarations.end());
}

void Editor::release(const Value* value) {
    const auto isUnread = [&](const Value* one) {
        return one == nullptr || (released_[one] == std::ssize(one->uses) && !one->isOutput);
    };
    if (!value) {
        return;
    }
    ++released_[value];
    const Node* node = value->producer;
    if (!isUnread(value) || (node && !std::ranges::all_of(node->outputs, isUnread))) {
        return;
    }
    remove(*value);
    if (node) {
        for (const Value* output : node->outputs | std::views::filter(std::identity())) {
            remove(*output);
        }
        std::ranges::for_each(node->inputs, [&](const Value* input) { release(input); });
    }
}

void Editor::retain(const Value* value) {
    --released_[value];
}

void Editor::commit() {
    const auto isRemoved = [&](const auto& item) { return removed_.contains(&item); };
    commitNodes();
    for (const Scope& scope : graph_.scopes()) {
        if (scope.graph) {
            eraseIf(*scope.graph->mutable_initializer(), isRemoved);
            eraseIf(*scope.graph->mutable_sparse_initializer(), isRemoved);
            eraseIf(*scope.graph->mutable_input(), isRemoved);
        }
        eraseIf(scope.graph ? *scope.graph->mutable_value_info() : *scope.function->mutable_value_info(), isRemoved);
    }
}

void Editor::commitNodes() {
    // The model's arena owns every node, so only the lists of them change.
    const auto append = [](const Scope& scope, std::span<NodeProto* const> nodes) {
        for (NodeProto* node : nodes) {
            scope.nodes().UnsafeArenaAddAllocated(node);
        }
    };
    for (const Scope& scope : graph_.scopes()) {
        scope.nodes().UnsafeArenaExtractSubrange(0, scope.nodes().size(), nullptr);
        append(scope, atStart_[scope.id]);
    }
    for (const Node& node : graph_.nodes()) {
        append(*node.scope, before_[node.id]);
        if (!removed_.contains(node.proto)) {
            append(*node.scope, {&node.proto, 1});
        }
        append(*node.scope, after_[node.id]);
    }
}

} // namespace ingot::onnx
