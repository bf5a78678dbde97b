#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/formats/onnx/quantized_forms.h"

namespace ingot::onnx {
namespace {

void addDequantizeLinear(Editor& editor, const Value& value, const Change& change, std::span<const std::string> parts) {
    NodeProto& node = editor.addAfter(value, "DequantizeLinear", {}, value.name);
    node.mutable_input()->Add(parts.begin(), parts.end());
    if (!change.after->parts()[1].shape.empty()) {
        setAttribute(node, "axis", static_cast<std::int64_t>(change.usage.channelAxis.value()));
    }
}

void addCastAndMul(Editor& editor, const Value& value, DType floatType, std::span<const std::string> parts) {
    const auto asFloat = [&](const std::string& part) {
        std::string name = editor.freshName(part + "_" + std::string(nameOf(floatType)));
        editor.addCast(value, part, floatType, name);
        return name;
    };
    std::string steps = asFloat(parts[0]);
    if (parts.size() > 2) {
        const std::string zeros = asFloat(parts[2]);
        steps = editor.addAfter(value, "Sub", {steps, zeros}, editor.freshName(value.name + "_steps")).output(0);
    }
    editor.addAfter(value, "Mul", {steps, parts[1]}, value.name);
}

} // namespace

void storeLinear(Model& model, Changes changes) {
    Editor editor(model);
    for (const Change& change : changes) {
        const Value& value = editor.graph().at(change.place);
        const Quantized& weight = *change.after->quantized;
        editor.remove(value);
        std::vector<std::string> parts;
        parts.reserve(weight.parts.size());
        for (const Tensor& part : weight.parts) {
            parts.push_back(editor.addConstant(*value.scope, part));
        }
        if (weight.layout == layouts::dequantizeLinear) {
            addDequantizeLinear(editor, value, change, parts);
        } else {
            addCastAndMul(editor, value, weight.floatType, parts);
        }
    }
    editor.commit();
}

} // namespace ingot::onnx
