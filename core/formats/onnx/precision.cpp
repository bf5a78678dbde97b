#include "core/formats/onnx/precision.h"

#include "core/formats/onnx/operators.h"
#include "core/formats/onnx/quantized_weights.h"
#include "core/formats/onnx/sensitivity.h"
#include "core/formats/onnx/steering.h"
#include "core/formats/onnx/tensor_data.h"
#include "core/model/values.h"

#include <cmath>

namespace ingot::onnx {
namespace {

/// Whether f16 holds a small tensor's largest finite value to its full precision.
bool suitsHalf(const Tensor& tensor) {
    constexpr float leastNormal = 0x1p-14F;
    if (!tensor.isReadable() || tensor.count() >= smallTensor || !tensor.notes().pinned.empty()) {
        return false;
    }
    std::vector<float> values(tensor.count());
    readValues(tensor, 0, values);
    float magnitude = 0;
    for (const float value : values) {
        magnitude = std::isfinite(value) ? std::max(magnitude, std::abs(value)) : magnitude;
    }
    return magnitude == 0 || (magnitude >= leastNormal && magnitude <= info(DType::F16).highest());
}

/// A square overflows f16 from 256 on.
bool mayOverflowAsPower(const Node& node) {
    const Node* base = isPower(node) && node.input(0) ? node.input(0)->producer : nullptr;
    const bool isAtMostOne = base != nullptr && (base->op == "Sin" || base->op == "Cos" || base->op == "Tanh");
    return isPower(node) && !isAtMostOne;
}

class RangeFlow {
public:
    RangeFlow(const Graph& graph, std::span<const DType> types, Weights weights)
        : graph_(graph), types_(types), steered_(findSteering(graph)), sensitivity_(graph),
          wide_(graph.values().size()), decodes_(graph.nodes().size()) {
        for (const Value& value : graph.values()) {
            if (const auto weight = findQuantizedWeight(graph, value)) {
                markDecoding(weight->value);
                std::ranges::for_each(weight->nodes, [this](const Node* node) { decodes_[node->id] = true; });
            }
            if (const auto tensor = isSingle(&value) ? graph.tensorOf(&value) : std::nullopt) {
                wide_[value.id] =
                    (tensor->count() < smallTensor || weights == Weights::AlreadyCast) && !suitsHalf(*tensor);
            }
        }
    }

    std::vector<bool> halfNodes() {
        // A value that enters a loop or a function reaches nodes that were judged already. Each round follows one.
        const int rounds = graph_.scopes().size() > 1 ? 4 : 1;
        std::vector<bool> half(graph_.nodes().size());
        for (int round = 0; round < rounds; ++round) {
            for (const Node& node : graph_.nodes()) {
                half[node.id] = !decodes_[node.id] && goesHalf(node) && !sensitivity_.isExact(node);
                for (const Crossing& crossing : crossingsOf(node)) {
                    wide_[crossing.to->id] = isWide(crossing.to) || isWide(crossing.from);
                }
            }
        }
        return half;
    }

private:
    /// The nodes that decode a quantized weight stay as they are, or it would no longer be known for one.
    void markDecoding(const Value* value) {
        if (value && value->producer && !value->isStored()) {
            decodes_[value->producer->id] = true;
            std::ranges::for_each(value->producer->inputs, [this](const Value* input) { markDecoding(input); });
        }
    }

    bool goesHalf(const Node& node) {
        const bool starts = startsWide(node);
        const bool reads = readsWide(node);
        const bool givesWide = starts || (reads && !narrows(node));
        bool steers = false;
        for (const Value* output : node.outputs) {
            if (isSingle(output) && !output->isStored()) {
                wide_[output->id] = givesWide;
                steers = steers || steered_[output->id] != nullptr;
            }
        }
        const Role role = operatorOf(node).role;
        const bool drawsMask = node.op == "Dropout" && node.input(2) != nullptr;
        return !starts && !reads && (!steers || role == Role::Product) && role != Role::Single && !drawsMask &&
               computesInSingle(node);
    }

    [[nodiscard]] DType typeOf(const Value* value) const { return value ? types_[value->id] : DType::Unknown; }
    [[nodiscard]] bool isSingle(const Value* value) const { return typeOf(value) == DType::F32; }
    [[nodiscard]] bool isWide(const Value* value) const { return value != nullptr && wide_[value->id]; }

    /// Whether it computes in f32, with every type that a change would touch known.
    [[nodiscard]] bool computesInSingle(const Node& node) const {
        if (node.op == "Cast") {
            return isSingle(node.output(0)) && node.input(0) != nullptr &&
                   findAttribute(*node.proto, "to") != nullptr && !hasOpenAttribute(*node.proto);
        }
        const Operator& op = operatorOf(node);
        bool any = false;
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
            const Value* input = node.inputs[slot];
            if (input && op.computesWith(slot)) {
                const bool follows = op.input(slot) == Operator::Following;
                if (follows ? typeOf(input) == DType::Unknown : !isSingle(input)) {
                    return false;
                }
                any = any || !follows;
            }
        }
        return any;
    }

    [[nodiscard]] bool startsWide(const Node& node) const {
        if (node.op == "Cast" || node.op == "CastLike") {
            const DType from = typeOf(node.input(0));
            return from != DType::F32 && from != DType::F16 && (info(from).bits == 0 || info(from).bits > 8);
        }
        if (const AttributeProto* fill = node.op == "ConstantOfShape" ? findAttribute(*node.proto, "value") : nullptr) {
            return !suitsHalf(readTensor(graph_.model(), fill->t()));
        }
        return operatorOf(node).role == Role::Growing || mayOverflowAsPower(node);
    }

    [[nodiscard]] bool readsWide(const Node& node) const {
        const Operator& op = operatorOf(node);
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
            if (op.takesValuesOf(slot) && isWide(node.inputs[slot])) {
                return true;
            }
        }
        return false;
    }

    /// A division by what is wide is a normalization, and trained weights bring their input to an ordinary range.
    [[nodiscard]] bool narrows(const Node& node) const {
        const auto isWeight = [&](const Value* value) {
            const Node* cast = value && value->producer && value->producer->op == "Cast" ? value->producer : nullptr;
            return value && !isWide(value) && (value->isStored() || (cast && typeOf(cast->input(0)) == DType::F16));
        };
        const Role role = operatorOf(node).role;
        if (role == Role::Product) {
            return std::ranges::any_of(node.inputs, isWeight);
        }
        const bool isQuantized = node.op == "DequantizeLinear" || node.op.ends_with("MatMulNBits");
        return role == Role::Bounded || isQuantized || node.op == "Reciprocal" ||
               (node.op == "Div" && isWide(node.input(1)) && !node.input(1)->isStored());
    }

    const Graph& graph_;
    std::span<const DType> types_;
    std::vector<const Node*> steered_;
    Sensitivity sensitivity_;
    std::vector<bool> wide_;
    std::vector<bool> decodes_;
};

} // namespace

std::vector<bool> findHalfNodes(const Graph& graph, std::span<const DType> types, Weights weights) {
    return RangeFlow(graph, types, weights).halfNodes();
}

} // namespace ingot::onnx
