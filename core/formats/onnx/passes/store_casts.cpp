#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/quant/cast.h"

namespace ingot::onnx {
namespace {

/// onnxruntime folds the Cast of a whole weight as it loads, so of a 16-bit table only the looked-up rows are cast.
void restoreForReaders(Editor& editor, const Value& value, const Tensor& stored, DType readType) {
    const bool staysSmall = stored.shape.size() == 2 && info(stored.dtype).bits == 16;
    std::string restored;
    for (const Use& use : value.uses) {
        if (staysSmall && looksUpRows(use)) {
            const Value& rows = *use.node->output(0);
            const std::string narrow = editor.freshName(rows.name + "_" + std::string(nameOf(stored.dtype)));
            use.node->proto->set_output(0, narrow);
            editor.addCast(rows, narrow, readType, rows.name);
            continue;
        }
        if (restored.empty()) {
            restored = editor.freshName(value.name + "_" + std::string(nameOf(readType)));
            editor.addCast(value, value.name, readType, restored);
        }
        Editor::setInput(*use.node, use.slot, restored);
    }
}

} // namespace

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
            restoreForReaders(editor, value, plain, readType);
        }
    }
    editor.commit();
}

} // namespace ingot::onnx
