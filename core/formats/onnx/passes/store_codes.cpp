#include "core/formats/onnx/code_patterns.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/formats/onnx/passes/pattern_writer.h"
#include "core/formats/onnx/quantized_forms.h"
#include "core/io/error.h"

namespace ingot::onnx {
namespace {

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
    node.clear_attribute();
    setAttribute(node, "K", static_cast<std::int64_t>(encoding.rows * encoding.cols / outputs));
    setAttribute(node, "N", static_cast<std::int64_t>(outputs));
    setAttribute(node, "bits", encoding.codes.bits());
    setAttribute(node, "block_size", static_cast<std::int64_t>(encoding.blockRows * encoding.blockCols));
}

/// One layer, and the weight whose codes it is to read.
struct Site {
    Layer layer;
    const Change* change = nullptr;
    std::vector<std::string> parts;
};

std::vector<std::string> storeParts(Editor& editor, const Value& value, const Quantized& weight) {
    // The codes take the weight's name, since no value is left that could.
    editor.remove(value);
    TensorProto& codes = editor.define(*value.scope, value.name, weight.parts.front());
    if (weight.layout == layouts::matMulNBits && !weight.isStoredTransposed) {
        codes.set_doc_string(std::string(outputsFirstMark));
    }
    std::vector<std::string> parts{value.name};
    for (const Tensor& part : std::span(weight.parts).subspan(1)) {
        parts.push_back(editor.addConstant(*value.scope, part));
    }
    return parts;
}

const Pattern& patternFor(const Site& site) {
    const Quantized& weight = *site.change->after->quantized;
    if (site.layer.node->op != "Gather") {
        return weight.layout == layouts::fastMatMulInteger ? patterns::fastProduct() : patterns::accurateProduct();
    }
    if (weight.layout == layouts::matMulNBits) {
        return patterns::packedLookup();
    }
    return weight.encoding.zeros ? patterns::shiftedLookup() : patterns::lookup();
}

/// The patterns compute in f32, so a layer in f16 gets a Cast at each end.
void replaceByPattern(Editor& editor, PatternWriter& writer, const Site& site) {
    static const Pattern transposing{"transposed = Transpose(x)"};
    static const Pattern widening{"wide = Cast(x) to=1"};
    static const Pattern narrowing{"y = Cast(x) to=10"};
    const Node& node = *site.layer.node;
    const bool looksUp = node.op == "Gather";
    const bool isHalf = site.change->usage.readType == DType::F16;
    const std::string& input = node.proto->input(looksUp ? 1 : 0);
    const std::string& result = node.proto->output(0);

    PatternWriter::Names names{{"x", input}, {"codes", site.parts[0]}, {"scale", site.parts[1]}};
    if (site.parts.size() > 2) {
        names["zero?"] = site.parts[2];
    }
    if (site.change->after->quantized->layout == layouts::matMulNBits) {
        names["width"] = writer.addList(*node.scope, static_cast<std::int64_t>(site.change->after->shape.back()));
    }
    if (!looksUp && site.layer.channelAxis == 0) {
        names["codes"] = writer.addBefore(node, transposing, {{"x", site.parts[0]}});
    }
    if (!looksUp && isHalf) {
        names["x"] = writer.addBefore(node, widening, {{"x", input}});
    }
    names["y"] = isHalf ? editor.freshName(result + "_f32") : result;
    const std::string single = writer.addBefore(node, patternFor(site), std::move(names));
    if (isHalf) {
        writer.addBefore(node, narrowing, {{"x", single}, {"y", result}});
    }
    editor.remove(node);
}

} // namespace

void storeCodes(Model& model, Changes changes) {
    Editor editor(model);
    std::vector<Site> sites;
    for (const Change& change : changes) {
        const Value& value = editor.graph().at(change.place);
        const Layers layers = findLayers(value);
        if (layers.all.empty()) {
            fail("the graph is invalid and cannot be converted: the layers that read {} overlap with others",
                 value.name);
        }
        const std::vector<std::string> parts = storeParts(editor, value, *change.after->quantized);
        for (const Value* view : layers.views) {
            editor.remove(*view);
        }
        for (const Layer& layer : layers.all) {
            sites.push_back({layer, &change, parts});
        }
    }
    std::ranges::sort(sites, {}, [](const Site& site) { return site.layer.node->id; });
    PatternWriter writer(editor);
    for (const Site& site : sites) {
        const Node& node = *site.layer.node;
        const Quantized& weight = *site.change->after->quantized;
        if (node.op == "Gemm") {
            peelGemm(editor, node, site.change->usage.readType);
        }
        if (node.op != "Gather" && weight.layout == layouts::matMulNBits) {
            makeMatMulNBits(*node.proto, weight, site.parts);
            editor.moveToMicrosoftDomain(*node.proto, *node.scope);
        } else {
            replaceByPattern(editor, writer, site);
        }
    }
    editor.commit();
}

} // namespace ingot::onnx
