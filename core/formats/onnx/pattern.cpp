#include "core/formats/onnx/pattern.h"

#include "core/io/text.h"

#include <charconv>

namespace ingot::onnx {
namespace {

using Step = Pattern::Step;

std::vector<std::string_view> wordsOf(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> words = split(text, separators);
    std::erase(words, "");
    return words;
}

template <typename T>
T numberOf(std::string_view text) {
    T number{};
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
}

Step parseStep(std::string_view line) {
    const std::size_t equals = line.find(" = ");
    const std::size_t open = line.find('(');
    const std::size_t close = line.find(')');
    const std::vector<std::string_view> attribute = wordsOf(line.substr(close + 1), " =");
    return {.op = line.substr(equals + 3, open - equals - 3),
            .outputs = wordsOf(line.substr(0, equals), ", "),
            .inputs = wordsOf(line.substr(open + 1, close - open - 1), ", "),
            .attribute = attribute.empty() ? "" : attribute.front(),
            .number = attribute.size() > 1 ? numberOf<std::int64_t>(attribute.back()) : 0};
}

class Matcher {
public:
    Matcher(const Graph& graph, const Pattern& pattern, const Scope& scope)
        : graph_(graph), steps_(pattern.steps()), scope_(scope) {}

    bool matchValue(std::string_view name, const Value* value, Match& found) const {
        if (const auto constant = Pattern::constantOf(name)) {
            return holds(value, *constant);
        }
        if (const auto [known, isNew] = found.values.emplace(name, value); !isNew) {
            return known->second == value;
        }
        if (value == nullptr || value->isRedefined) {
            return value == nullptr && name.ends_with('?');
        }
        const Step* step = makerOf(name);
        return step == nullptr || (value->producer != nullptr && matchNode(*step, *value->producer, found));
    }

private:
    [[nodiscard]] const Step* makerOf(std::string_view name) const {
        const auto makes = [&](const Step& step) { return std::ranges::count(step.outputs, name) > 0; };
        const auto step = std::ranges::find_if(steps_, makes);
        return step == steps_.end() ? nullptr : &*step;
    }

    [[nodiscard]] bool holds(const Value* value, const Tensor& wanted) const {
        const std::optional<Tensor> tensor = graph_.tensorOf(value);
        return tensor && tensor->isReadable() && tensor->dtype == wanted.dtype && tensor->shape == wanted.shape &&
               tensor->bytes.toString() == wanted.bytes.toString();
    }

    [[nodiscard]] bool hasAttributes(const Step& step, const Node& node) const {
        const NodeProto& proto = *node.proto;
        const AttributeProto* attribute = findAttribute(proto, step.attribute);
        if (hasOpenAttribute(proto) || step.attribute == "*") {
            return !hasOpenAttribute(proto);
        }
        if (proto.attribute_size() != (attribute ? 1 : 0)) {
            return false;
        }
        if (step.attribute != "axes") {
            return intAttribute(proto, step.attribute, 0) == step.number;
        }
        const Tensor axes{.shape = {1}, .dtype = DType::I64, .bytes = Bytes::copyOf<std::int64_t>({&step.number, 1})};
        return attribute ? attribute->ints_size() == 1 && attribute->ints(0) == step.number
                         : holds(node.input(1), axes);
    }

    bool matchNode(const Step& step, Node& node, Match& found) const {
        const std::size_t mostInputs = step.inputs.size() + (step.attribute == "axes" ? 1 : 0);
        if (node.op != step.op || node.scope != &scope_ || node.callee != nullptr || node.inputs.size() > mostInputs ||
            node.outputs.size() != step.outputs.size() || !hasAttributes(step, node)) {
            return false;
        }
        for (std::size_t slot = 0; slot < step.outputs.size(); ++slot) {
            if (found.values.emplace(step.outputs[slot], node.outputs[slot]).first->second != node.outputs[slot]) {
                return false;
            }
        }
        found.nodes.push_back(&node);
        if (Match trial = found; node.op == "Mul" && matchInputs(step, node, 1, trial)) {
            found = std::move(trial);
            return true;
        }
        return matchInputs(step, node, 0, found);
    }

    /// A `swap` of 1 exchanges the two inputs.
    bool matchInputs(const Step& step, Node& node, std::size_t swap, Match& found) const {
        for (std::size_t index = 0; index < step.inputs.size(); ++index) {
            const std::size_t slot = index ^ swap;
            const Value* input = node.input(slot);
            const bool isUndefined =
                input == nullptr && slot < node.inputs.size() && !node.proto->input(static_cast<int>(slot)).empty();
            if (isUndefined || !matchValue(step.inputs[index], input, found)) {
                return false;
            }
            if (input && !makerOf(step.inputs[index])) {
                found.reads.emplace(step.inputs[index], Use{&node, slot});
            }
        }
        if (step.attribute == "axes" && node.input(1)) {
            found.reads.emplace(step.attribute, Use{&node, 1});
        }
        return true;
    }

    const Graph& graph_;
    std::span<const Step> steps_;
    const Scope& scope_;
};

} // namespace

Pattern::Pattern(std::initializer_list<std::string_view> lines) {
    std::ranges::transform(lines, std::back_inserter(steps_), parseStep);
}

std::optional<Tensor> Pattern::constantOf(std::string_view input) {
    if (input.front() < '0' || input.front() > '9') {
        return std::nullopt;
    }
    if (input.ends_with('u')) {
        const auto number = numberOf<std::uint8_t>(input);
        return Tensor{.dtype = DType::U8, .bytes = Bytes::copyOf<std::uint8_t>({&number, 1})};
    }
    std::vector<float> numbers;
    std::ranges::transform(split(input, "|"), std::back_inserter(numbers), numberOf<float>);
    return Tensor{.shape = numbers.size() > 1 ? Shape{numbers.size()} : Shape{},
                  .dtype = DType::F32,
                  .bytes = Bytes::copyOf<float>(numbers)};
}

const Value* Match::operator[](std::string_view name) const {
    const auto found = values.find(name);
    return found == values.end() ? nullptr : found->second;
}

std::optional<Match> match(const Graph& graph, const Pattern& pattern, const Value& result, std::string_view parameter,
                           const Value& value) {
    const Step& last = pattern.steps().back();
    if (result.producer == nullptr || result.producer->op != last.op) {
        return std::nullopt;
    }
    Match found{.values = {{parameter, &value}}};
    const bool matches = Matcher(graph, pattern, *result.scope).matchValue(last.outputs.front(), &result, found);
    return matches ? std::optional(std::move(found)) : std::nullopt;
}

} // namespace ingot::onnx
