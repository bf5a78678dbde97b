#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/formats/onnx/quantized_forms.h"

namespace ingot::onnx {
namespace {

/// onnxruntime 1.17 to 1.24 move a Transpose through DequantizeLinear, and fail if either leaves anything to a default.
void spellOutDefaults(Editor& editor, const Value& value, const Tensor& scales, NodeProto& node) {
    if (node.input_size() == 2) {
        const std::vector<std::int8_t> zeros(scales.count());
        node.add_input(editor.addConstant(*value.scope, {.name = value.name + "_zero_point",
                                                         .shape = scales.shape,
                                                         .dtype = DType::I8,
                                                         .bytes = Bytes::copyOf<std::int8_t>(zeros)}));
    }
    for (const Value* view : findLayers(value).views) {
        if (transposesMatrix(*view->producer)) {
            AttributeProto& order = resetAttribute(*view->producer->proto, "perm", AttributeProto::INTS);
            order.add_ints(1);
            order.add_ints(0);
        }
    }
}

void addDequantizeLinear(Editor& editor, const Value& value, const Change& change, std::span<const std::string> parts) {
    NodeProto& node = editor.addAfter(value, "DequantizeLinear", {}, value.name);
    node.mutable_input()->Add(parts.begin(), parts.end());
    if (change.usage.isRearranged) {
        spellOutDefaults(editor, value, change.after->parts()[1], node);
    }
    if (!hasStandardDequantizeLinear(editor.graph().opset())) {
        editor.moveToMicrosoftDomain(node, *value.scope);
    }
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
