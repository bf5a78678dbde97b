#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/formats/onnx/quantized_forms.h"
#include "core/quant/cast.h"

namespace ingot::onnx {
namespace {

void restoreProduct(Editor& editor, const Node& node, const Quantized& weight) {
    NodeProto& proto = *node.proto;
    const std::string bias = node.input(matMulNBitsBias) ? node.input(matMulNBitsBias)->name : "";
    for (std::size_t slot = 2; slot < matMulNBitsBias; ++slot) {
        editor.release(node.input(slot));
    }
    proto.mutable_input()->DeleteSubrange(2, proto.input_size() - 2);
    proto.clear_domain();
    proto.clear_attribute();
    proto.set_op_type(weight.isStoredTransposed ? "MatMul" : "Gemm");
    if (!weight.isStoredTransposed) {
        constexpr std::int64_t addendIsOptional = 11;
        setAttribute(proto, "transB", 1);
        if (editor.graph().opset() < addendIsOptional) {
            proto.add_input(editor.addScalar(*node.scope, "zero", 0, weight.floatType));
        }
    }
    if (!bias.empty()) {
        const std::string& result = node.output(0)->name;
        proto.set_output(0, editor.freshName(result + "_product"));
        editor.addAfter(node, "Add", {proto.output(0), bias}, result);
    }
}

} // namespace

void unpackWeights(Model& model, Changes changes) {
    Editor editor(model);
    for (const Change& change : changes) {
        const Value& value = editor.graph().at(change.place);
        const Quantized& weight = *change.before->quantized;
        editor.remove(value);
        if (weight.layout == layouts::matMulNBits) {
            for (const Use& use : value.uses) {
                restoreProduct(editor, *use.node, weight);
            }
        } else {
            std::ranges::for_each(value.producer->inputs, [&](const Value* part) { editor.release(part); });
        }
        editor.define(*value.scope, value.name, castTensor(*change.before, weight.floatType));
    }
    editor.commit();
}

} // namespace ingot::onnx
