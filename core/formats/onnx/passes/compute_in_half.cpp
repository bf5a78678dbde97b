#include "core/formats/onnx/operators.h"
#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/formats/onnx/precision.h"
#include "core/formats/onnx/value_types.h"

namespace ingot::onnx {
namespace {

/// The names of a value that was f32, in each precision; empty where it has none yet.
struct Forms {
    std::string single;
    std::string half;
    bool madeInHalf = false;
    bool readInSingle = false;
};

class HalfRewrite {
public:
    explicit HalfRewrite(Model& model)
        : editor_(model), graph_(editor_.graph()), types_(inferTypes(graph_)),
          isHalf_(findHalfNodes(graph_, types_, Weights::AlreadyCast)) {
        for (const Value& value : graph_.values()) {
            forms_.push_back({.single = value.name, .readInSingle = value.isOutput});
        }
    }

    void run() {
        for (const Node& node : graph_.nodes()) {
            if (widensHalf(node)) {
                forms_[node.output(0)->id].half = node.input(0)->name;
                forms_[node.output(0)->id].madeInHalf = true;
            } else if (isHalf_[node.id]) {
                convertOutputs(node);
            }
        }
        for (const Node& node : graph_.nodes()) {
            convertInputs(node);
        }
        for (const Node& node : graph_.nodes()) {
            if (widensHalf(node) && !forms_[node.output(0)->id].readInSingle) {
                editor_.remove(*node.output(0));
            }
        }
        editor_.commit();
    }

private:
    [[nodiscard]] bool isSingle(const Value* value) const {
        return value != nullptr && types_[value->id] == DType::F32;
    }

    /// Such a Cast has its result in f16 already: its input. This is how the stored casts fall away.
    [[nodiscard]] bool widensHalf(const Node& node) const {
        return node.op == "Cast" && isSingle(node.output(0)) && node.input(0) != nullptr &&
               types_[node.input(0)->id] == DType::F16;
    }

    void convertOutputs(const Node& node) {
        if (node.op == "Cast") {
            setAttribute(*node.proto, "to", onnxIdOf(DType::F16));
        }
        for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
            if (isSingle(node.outputs[slot]) && operatorOf(node).output(slot) != Operator::Float) {
                makeInHalf(*node.outputs[slot], slot);
            }
        }
    }

    void makeInHalf(const Value& value, std::size_t slot) {
        Forms& forms = forms_[value.id];
        forms.madeInHalf = true;
        if (value.isOutput) {
            forms.half = editor_.freshName(value.name + "_f16");
            value.producer->proto->set_output(static_cast<int>(slot), forms.half);
            editor_.addCast(value, forms.half, DType::F32, value.name);
        } else {
            std::swap(forms.half, forms.single);
            Editor::retype(value, DType::F16);
        }
    }

    void convertInputs(const Node& node) {
        const Operator& op = operatorOf(node);
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
            if (const Value* value = node.inputs[slot]; isSingle(value)) {
                const bool takesHalf = op.input(slot) == Operator::AnyPrecision
                                           ? forms_[value->id].madeInHalf
                                           : isHalf_[node.id] && op.computesWith(slot);
                Editor::setInput(node, slot, takesHalf ? halfName(*value) : singleName(*value));
                if (takesHalf && node.op == "Cast" && dtypeOf(intAttribute(*node.proto, "to", 0)) == DType::F16) {
                    // onnxruntime mistypes a Cast from f16 to f16.
                    node.proto->set_op_type("Identity");
                    node.proto->clear_attribute();
                }
            }
        }
    }

    const std::string& halfName(const Value& value) {
        Forms& forms = forms_[value.id];
        if (forms.half.empty()) {
            forms.half = editor_.freshName(value.name + "_f16");
            editor_.addCast(value, forms.single, DType::F16, forms.half);
        }
        return forms.half;
    }

    const std::string& singleName(const Value& value) {
        Forms& forms = forms_[value.id];
        if (forms.single.empty()) {
            forms.single = editor_.freshName(value.name + "_f32");
            editor_.addCast(value, forms.half, DType::F32, forms.single);
        }
        forms.readInSingle = true;
        return forms.single;
    }

    Editor editor_;
    const Graph& graph_;
    std::vector<DType> types_;
    std::vector<bool> isHalf_;
    std::vector<Forms> forms_;
};

} // namespace

void computeInHalf(Model& model) {
    HalfRewrite(model).run();
}

} // namespace ingot::onnx
