#include "core/formats/onnx/steering.h"

#include "core/formats/onnx/operators.h"

#include <unordered_map>

namespace ingot::onnx {
namespace {

bool steers(const Node& node, std::size_t slot) {
    if (node.op == "Cast") {
        const DTypeInfo& to = info(dtypeOf(intAttribute(*node.proto, "to", 0)));
        return to.isInteger() && to.bits >= 32;
    }
    const Operator::Letter letter = operatorOf(node).input(slot);
    return letter == Operator::Steering || letter == Operator::SharedSteering;
}

/// Follows values back through the arithmetic that made them, as far as a layer or a squashing function.
class Trace {
public:
    explicit Trace(const Graph& graph) : steered_(graph.values().size()), followed_(graph.nodes().size()) {
        for (const Node& node : graph.nodes()) {
            for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
                mark(steers(node, slot) ? node.inputs[slot] : nullptr, &node);
            }
            for (const Crossing& crossing : crossingsOf(node)) {
                sources_.emplace(crossing.to, crossing.from);
            }
        }
        while (!pending_.empty()) {
            const Value* value = pending_.back();
            pending_.pop_back();
            follow(*value);
        }
    }

    std::vector<const Node*> take() && { return std::move(steered_); }

private:
    void mark(const Value* value, const Node* steered) {
        if (value && !steered_[value->id]) {
            steered_[value->id] = steered;
            pending_.push_back(value);
        }
    }

    void follow(const Value& value) {
        const Node* steered = steered_[value.id];
        for (auto [source, end] = sources_.equal_range(&value); source != end; ++source) {
            mark(source->second, steered);
        }
        const Node* node = value.producer;
        if (node == nullptr || followed_[node->id]) {
            return;
        }
        followed_[node->id] = true;
        const Operator& op = operatorOf(*node);
        if (op.role == Role::Product || op.role == Role::Bounded || op.output(0) == Operator::Index) {
            return;
        }
        for (std::size_t slot = 0; slot < node->inputs.size(); ++slot) {
            mark(op.takesValuesOf(slot) ? node->inputs[slot] : nullptr, steered);
        }
    }

    std::vector<const Node*> steered_;
    std::vector<bool> followed_;
    std::vector<const Value*> pending_;
    std::unordered_multimap<const Value*, const Value*> sources_; ///< What a value is, in another scope.
};

} // namespace

std::vector<const Node*> findSteering(const Graph& graph) {
    return Trace(graph).take();
}

} // namespace ingot::onnx
