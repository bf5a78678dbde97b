#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/quant/cast.h"

namespace ingot::onnx {

void absorbCasts(Model& model, Changes changes) {
    Editor editor(model);
    for (const Change& change : changes) {
        const Value& value = editor.graph().at(change.place);
        for (const Use& use : value.uses) {
            const Value& result = *use.node->output(0);
            if (looksUpRows(use)) {
                const Node& cast = *result.uses.front().node;
                use.node->proto->set_output(0, cast.output(0)->name);
                editor.undeclare(result);
                editor.remove(cast);
            } else {
                Editor::redirect(result, value.name);
                editor.remove(result);
            }
        }
        editor.replace(value, castTensor(*change.before, change.usage.readType));
    }
    editor.commit();
}

} // namespace ingot::onnx
