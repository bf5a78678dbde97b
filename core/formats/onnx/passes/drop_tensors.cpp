#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/io/error.h"

namespace ingot::onnx {

void dropTensors(Model& model, Changes changes) {
    Editor editor(model);
    for (const Change& change : changes) {
        const Value& value = editor.graph().at(change.place);
        const std::string& name = change.before->name;
        if (change.transposeOf) {
            editor.addAfter(editor.graph().at(*change.transposeOf), "Transpose", {change.transposeOf->name},
                            value.name);
        } else if (!value.uses.empty()) {
            fail("{} cannot be dropped: {} still reads it", name, value.uses.front().node->label());
        }
        if (value.isOutput) {
            fail("{} cannot be dropped: it is an output of its graph", name);
        }
        editor.remove(value);
    }
    editor.commit();
}

} // namespace ingot::onnx
