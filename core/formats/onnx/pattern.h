#pragma once

#include "core/formats/onnx/graph.h"

#include <map>

namespace ingot::onnx {

/// Some nodes that compute one value, stated once for writing them and for recognizing them.
///
/// A line is "a, b = Op(c, d) attribute=1", and the last one gives the result. A name that no line makes is a
/// parameter, which is optional if it ends in "?". "0.5" is an f32, "1|0.5" a list of them and "64u" a u8. The
/// attribute "*" stands for any at all, in a pattern that is only recognized.
class Pattern {
public:
    struct Step {
        std::string_view op;
        std::vector<std::string_view> outputs;
        std::vector<std::string_view> inputs;
        std::string_view attribute; ///< Empty if it has none.
        std::int64_t number = 0;
    };

    /// The lines must be literals.
    Pattern(std::initializer_list<std::string_view> lines);

    [[nodiscard]] std::span<const Step> steps() const { return steps_; }

    /// The tensor that an input spells out; nothing if it is a name.
    static std::optional<Tensor> constantOf(std::string_view input);

private:
    std::vector<Step> steps_;
};

struct Match {
    std::map<std::string_view, const Value*> values;
    std::multimap<std::string_view, Use> reads; ///< Of the parameters and the constants.
    std::vector<const Node*> nodes;

    /// Null for an optional parameter that is absent.
    [[nodiscard]] const Value* operator[](std::string_view name) const;
};

/// How `result` is computed by the pattern, if it is, with `parameter` standing for `value`.
std::optional<Match> match(const Graph& graph, const Pattern& pattern, const Value& result, std::string_view parameter,
                           const Value& value);

} // namespace ingot::onnx
