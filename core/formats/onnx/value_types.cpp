#include "core/formats/onnx/value_types.h"

#include "core/formats/onnx/operators.h"

namespace ingot::onnx {
namespace {

DType statedType(const Graph& graph, const Value& value) {
    if (value.initializer) {
        return dtypeOf(value.initializer->data_type());
    }
    if (const std::optional<Tensor> tensor = graph.tensorOf(&value)) {
        return tensor->dtype;
    }
    for (const ValueInfoProto* declaration : value.declarations) {
        if (const int id = declaration->type().tensor_type().elem_type(); id != 0) {
            return dtypeOf(id);
        }
    }
    return DType::Unknown;
}

/// The type that a node's attributes give its output; without one, that of its input, or f32 if it has no data.
DType declaredType(const Node& node, DType shared) {
    if (hasOpenAttribute(*node.proto)) {
        return DType::Unknown;
    }
    for (const char* name : {"to", "dtype", "output_dtype", "output_datatype"}) {
        if (const std::int64_t id = intAttribute(*node.proto, name, 0); id != 0) {
            return dtypeOf(id);
        }
    }
    if (const AttributeProto* fill = findAttribute(*node.proto, "value")) {
        return dtypeOf(fill->t().data_type());
    }
    return operatorOf(node).inputs == "s" ? DType::F32 : shared;
}

class Inference {
public:
    explicit Inference(const Graph& graph) {
        for (const Value& value : graph.values()) {
            types_.push_back(statedType(graph, value));
        }
        for (const Node& node : graph.nodes()) {
            const DType shared = unifyInputs(node);
            for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
                learn(node.outputs[slot], outputType(node, slot, shared));
            }
        }
    }

    std::vector<DType> take() && { return std::move(types_); }

private:
    void learn(const Value* value, DType type) {
        if (value && types_[value->id] == DType::Unknown) {
            types_[value->id] = type;
        }
    }

    /// Inputs that share a type tell of each other: this is how the inputs of a function come to be known.
    DType unifyInputs(const Node& node) {
        const Operator& op = operatorOf(node);
        const auto isShared = [&](std::size_t slot) {
            return node.inputs[slot] && op.computesWith(slot) && op.input(slot) != Operator::Following;
        };
        DType shared = DType::Unknown;
        for (std::size_t slot = 0; slot < node.inputs.size() && shared == DType::Unknown; ++slot) {
            shared = isShared(slot) ? types_[node.inputs[slot]->id] : shared;
        }
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
            learn(isShared(slot) ? node.inputs[slot] : nullptr, shared);
        }
        return shared;
    }

    [[nodiscard]] DType outputType(const Node& node, std::size_t slot, DType shared) const {
        switch (operatorOf(node).output(slot)) {
        case Operator::Shared:
            return shared;
        case Operator::Boolean:
            return DType::Bool;
        case Operator::Index:
            return DType::I64;
        case Operator::Float:
            return dtypeOf(intAttribute(*node.proto, "stash_type", onnxIdOf(DType::F32)));
        case Operator::Declared:
            return declaredType(node, shared);
        default:
            const std::vector<const Value*> results = bodyOutputs(node, slot);
            return results.empty() ? DType::Unknown : types_[results.front()->id];
        }
    }

    std::vector<DType> types_;
};

} // namespace

std::vector<DType> inferTypes(const Graph& graph) {
    return Inference(graph).take();
}

} // namespace ingot::onnx
