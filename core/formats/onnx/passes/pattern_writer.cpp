#include "core/formats/onnx/passes/pattern_writer.h"

#include <fmt/format.h>

namespace ingot::onnx {

std::string PatternWriter::addBefore(const Node& node, const Pattern& pattern, Names names) {
    for (const Pattern::Step& step : pattern.steps()) {
        addStep(node, step, names);
    }
    return names.at(pattern.steps().back().outputs.front());
}

std::string PatternWriter::addList(const Scope& scope, std::int64_t number) {
    return addConstant(scope, {.shape = {1}, .dtype = DType::I64, .bytes = Bytes::copyOf<std::int64_t>({&number, 1})});
}

void PatternWriter::addStep(const Node& node, const Pattern::Step& step, Names& names) {
    std::vector<std::string> inputs;
    for (const std::string_view input : step.inputs) {
        if (auto constant = Pattern::constantOf(input)) {
            inputs.push_back(addConstant(*node.scope, std::move(*constant)));
        } else if (names.contains(input)) {
            inputs.push_back(names.at(input));
        }
    }
    const bool axesAreInput = step.attribute == "axes" && editor_.graph().opset() >= (step.op == "ReduceMax" ? 18 : 13);
    if (axesAreInput) {
        inputs.push_back(addList(*node.scope, step.number));
    }

    const bool isNamed = names.contains(step.outputs.front());
    const std::string key = fmt::format("{} {}\n{}", step.op, step.number, fmt::join(inputs, "\n"));
    std::vector<std::string> own;
    std::vector<std::string>& outputs = isNamed ? own : outputs_[{node.scope->id, key}];
    if (outputs.empty()) {
        for (const std::string_view output : step.outputs) {
            outputs.push_back(isNamed ? names.at(output) : editor_.freshName(std::string(output)));
        }
        NodeProto& added = editor_.addBefore(node, step.op, {}, outputs.front());
        added.mutable_input()->Add(inputs.begin(), inputs.end());
        added.mutable_output()->Add(outputs.begin() + 1, outputs.end());
        if (step.attribute == "axes" && !axesAreInput) {
            resetAttribute(added, "axes", AttributeProto::INTS).add_ints(step.number);
        } else if (!step.attribute.empty() && !axesAreInput) {
            setAttribute(added, step.attribute, step.number);
        }
    }
    for (std::size_t slot = 0; slot < outputs.size(); ++slot) {
        names[step.outputs[slot]] = outputs[slot];
    }
}

std::string PatternWriter::addConstant(const Scope& scope, Tensor tensor) {
    tensor.name = nameOf(tensor.dtype);
    std::vector<std::string>& stored = outputs_[{scope.id, tensor.name + tensor.bytes.toString()}];
    if (stored.empty()) {
        stored.push_back(editor_.addConstant(scope, tensor));
    }
    return stored.front();
}

} // namespace ingot::onnx
