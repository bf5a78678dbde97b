#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/quant/cast.h"

namespace ingot::onnx {

void storeCasts(Model& model, Changes changes) {
    Editor editor(model);
    for (const Change& change : changes) {
        const Value& value = editor.graph().at(change.place);
        Tensor plain = change.after->quantized ? castTensor(*change.after, change.after->valueType()) : *change.after;
        const DType readType = change.usage.readType;
        if (plain.dtype == readType) {
            editor.replace(value, plain);
        } else if (value.isOutput) {
            // An output keeps its name and its type, so it is the stored tensor that takes a new name.
            plain.name = value.name + "_" + std::string(nameOf(plain.dtype));
            editor.remove(value);
            editor.addCast(value, editor.addConstant(*value.scope, plain), readType, value.name);
        } else {
            editor.replace(value, plain);
            if (plain.dtype == DType::F16 && value.isInput) {
                // onnxruntime 1.24 crashes on an f16 weight that may be fed.
                editor.undeclare(value);
            }
            if (!value.uses.empty()) {
                const std::string restored = editor.freshName(value.name + "_" + std::string(nameOf(readType)));
                editor.addCast(value, value.name, readType, restored);
                Editor::redirect(value, restored);
            }
        }
    }
    editor.commit();
}

} // namespace ingot::onnx
