#include "core/formats/onnx/code_readers.h"
#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/quant/cast.h"

namespace ingot::onnx {
namespace {

/// Puts the plain layer in the place of one that read codes.
void restoreLayer(Editor& editor, const CodeReader& reader, std::string weight) {
    const Node& last = *reader.result->producer;
    const std::string& result = reader.result->name;
    const Value* input = reader.match["x"];
    const Value* bias = reader.match["bias?"];
    editor.retain(input);
    editor.retain(bias);
    editor.remove(last);
    std::ranges::for_each(last.inputs, [&](const Value* read) { editor.release(read); });

    if (reader.isTransposed) {
        weight = editor.addBefore(last, "Transpose", {weight}, editor.freshName(weight + "_transposed")).output(0);
    }
    NodeProto& layer =
        editor.addBefore(last, reader.layer, {weight}, bias ? editor.freshName(result + "_product") : result);
    if (input) {
        layer.add_input(input->name);
    }
    if (reader.layer == "MatMul" || reader.layer == "Conv") {
        layer.mutable_input()->SwapElements(0, 1);
    }
    if (reader.layer == "Conv") {
        *layer.mutable_attribute() = reader.node->proto->attribute();
    }
    if (reader.node->proto->has_name()) {
        layer.set_name(reader.node->proto->name());
    }
    if (bias) {
        editor.addBefore(last, "Add", {layer.output(0), bias->name}, result);
    }
}

} // namespace

void unpackWeights(Model& model, Changes changes) {
    Editor editor(model);
    for (const Change& change : changes) {
        const Value& value = editor.graph().at({change.place.scope, change.formerName});
        editor.remove(value);
        if (value.isStored()) {
            for (const CodeReader& reader : findCodeReaders(editor.graph(), value)) {
                restoreLayer(editor, reader, change.place.name);
            }
        } else {
            std::ranges::for_each(value.producer->inputs, [&](const Value* part) { editor.release(part); });
        }
        editor.define(*value.scope, change.place.name, castTensor(*change.before, change.before->valueType()));
    }
    editor.commit();
}

} // namespace ingot::onnx
