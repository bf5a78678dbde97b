#include "core/formats/onnx/steering.h"

#include "core/formats/onnx/operators.h"
#include "core/formats/onnx/trace.h"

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

} // namespace

std::vector<const Node*> findSteering(const Graph& graph) {
    // The arithmetic that made them is followed as far as a layer or a squashing function.
    return traceBack(graph, readsWhere(graph, steers), [](const Node& node, std::size_t slot) {
        const Operator& op = operatorOf(node);
        return op.role != Role::Product && op.role != Role::Bounded && op.output(0) != Operator::Index &&
               op.takesValuesOf(slot);
    });
}

} // namespace ingot::onnx
