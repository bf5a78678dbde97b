#pragma once

#include "core/formats/onnx/graph.h"

namespace ingot::onnx {

/// The values whose small errors become large ones, though any type has the range for them: angles, rankings,
/// schedules and the filters of a spectrum. They are found by what reads them.
class Sensitivity {
public:
    explicit Sensitivity(const Graph& graph);

    /// Why a value must keep its precision; empty if it need not. A pitch's weights are many, and yield to a rule that
    /// names them.
    [[nodiscard]] std::string whyExact(const Value& value, bool isNamed) const;
    /// Whether a node computes with such a value on the way to, or as, the operator that ends it.
    [[nodiscard]] bool isExact(const Node& node) const { return exactNodes_[node.id]; }

private:
    class Search;

    struct Cause {
        std::string_view what;
        const Node* at = nullptr;
    };

    std::vector<Cause> causes_; ///< For each value.
    std::vector<bool> exactNodes_;
};

} // namespace ingot::onnx
