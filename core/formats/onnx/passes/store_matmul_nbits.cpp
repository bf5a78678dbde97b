#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/formats/onnx/quantized_forms.h"

namespace ingot::onnx {
namespace {

void importMicrosoftDomain(Repeated<OpsetProto>& imports) {
    if (std::ranges::find(imports, microsoftDomain, &OpsetProto::domain) == imports.end()) {
        OpsetProto& import = *imports.Add();
        import.set_domain(std::string(microsoftDomain));
        import.set_version(1);
    }
}

/// Gemm is alpha * A' B + beta * C. This moves all but the product into nodes of their own.
void peelGemm(Editor& editor, const Node& node, DType floatType) {
    NodeProto& gemm = *node.proto;
    const std::string& result = node.output(0)->name;
    const float alpha = floatAttribute(gemm, "alpha", 1);
    const float beta = floatAttribute(gemm, "beta", 1);
    const auto apply = [&](std::string_view op, Editor::Names inputs, const char* suffix) {
        return editor.addBefore(node, op, inputs, editor.freshName(result + suffix)).output(0);
    };
    const auto scaled = [&](const std::string& input, float factor, const char* suffix) {
        return apply("Mul", {input, editor.addScalar(*node.scope, result + "_factor", factor, floatType)}, suffix);
    };
    if (intAttribute(gemm, "transA", 0) != 0) {
        gemm.set_input(0, apply("Transpose", {gemm.input(0)}, "_transposed"));
    }
    if (alpha != 1) {
        gemm.set_input(0, scaled(gemm.input(0), alpha, "_alpha"));
    }
    if (node.input(2) && beta != 0) {
        const std::string addend = beta == 1 ? gemm.input(2) : scaled(gemm.input(2), beta, "_beta");
        gemm.set_output(0, editor.freshName(result + "_product"));
        editor.addAfter(node, "Add", {gemm.output(0), addend}, result);
    }
}

void makeMatMulNBits(NodeProto& node, const Quantized& weight, std::span<const std::string> parts) {
    const Encoding& encoding = weight.encoding;
    const std::uint64_t outputs = weight.parts.front().shape.front();
    node.mutable_input()->DeleteSubrange(1, node.input_size() - 1);
    node.mutable_input()->Add(parts.begin(), parts.end());
    node.set_op_type("MatMulNBits");
    node.set_domain(std::string(microsoftDomain));
    node.clear_attribute();
    setAttribute(node, "K", static_cast<std::int64_t>(encoding.rows * encoding.cols / outputs));
    setAttribute(node, "N", static_cast<std::int64_t>(outputs));
    setAttribute(node, "bits", encoding.codes.bits());
    setAttribute(node, "block_size", static_cast<std::int64_t>(encoding.blockRows * encoding.blockCols));
}

} // namespace

void storeMatMulNBits(Model& model, Changes changes) {
    Editor editor(model);
    importMicrosoftDomain(*model.proto.mutable_opset_import());
    for (const Change& change : changes) {
        const Value& value = editor.graph().at(change.place);
        const Quantized& weight = *change.after->quantized;
        importMicrosoftDomain(*value.scope->imports);

        // The codes take the weight's name, since no value is left that could.
        editor.remove(value);
        TensorProto& codes = editor.define(*value.scope, value.name, weight.parts.front());
        if (!weight.isStoredTransposed) {
            codes.set_doc_string(std::string(outputsFirstMark));
        }
        std::vector<std::string> parts{value.name};
        for (const Tensor& part : std::span(weight.parts).subspan(1)) {
            parts.push_back(editor.addConstant(*value.scope, part));
        }
        for (const Use& use : value.uses) {
            if (use.node->op == "Gemm") {
                peelGemm(editor, *use.node, weight.floatType);
            }
            makeMatMulNBits(*use.node->proto, weight, parts);
        }
    }
    editor.commit();
}

} // namespace ingot::onnx
