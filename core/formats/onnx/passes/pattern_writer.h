#pragma once

#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/pattern.h"

namespace ingot::onnx {

/// Adds the nodes of patterns to a graph. What one scope has computed or stored already is used again, so patterns must
/// be added in the order that they run.
class PatternWriter {
public:
    using Names = std::map<std::string_view, std::string>;

    explicit PatternWriter(Editor& editor) : editor_(editor) {}

    /// `names` gives the parameters, and the result if it must have a certain name. Returns the result's name.
    std::string addBefore(const Node& node, const Pattern& pattern, Names names);
    std::string addList(const Scope& scope, std::int64_t number);

private:
    void addStep(const Node& node, const Pattern::Step& step, Names& names);
    std::string addConstant(const Scope& scope, Tensor tensor);

    Editor& editor_;
    /// By scope and by what they compute or hold.
    std::map<std::pair<std::size_t, std::string>, std::vector<std::string>> outputs_;
};

} // namespace ingot::onnx
