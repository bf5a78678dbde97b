#include "core/formats/onnx/passes/passes.h"

namespace ingot::onnx {

void raiseIrVersion(Model& model, std::int64_t version) {
    constexpr std::int64_t weightsNeedNotBeInputs = 4;
    if (model.proto.ir_version() < weightsNeedNotBeInputs && version >= weightsNeedNotBeInputs) {
        const Graph graph(model);
        for (const Scope& scope : graph.scopes()) {
            if (scope.graph) {
                eraseIf(*scope.graph->mutable_input(),
                        [&](const ValueInfoProto& input) { return scope.slotOf(input.name())->isStored(); });
            }
        }
    }
    model.proto.set_ir_version(std::max(model.proto.ir_version(), version));
}

} // namespace ingot::onnx
