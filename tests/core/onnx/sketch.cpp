#include "tests/core/onnx/sketch.h"

#include "core/formats/onnx/assemble.h"
#include "core/formats/onnx/contents.h"
#include "core/formats/onnx/wire.h"
#include "core/formats/registry.h"
#include "core/io/text.h"
#include "core/targets/onnxruntime_forms.h"

#include <fmt/format.h>

namespace ingot::onnx {
namespace {

void addNames(Repeated<std::string>& names, std::string_view list) {
    for (const std::string_view name : split(list, ",")) {
        names.Add(std::string(name.substr(name.starts_with(' ') ? 1 : 0)));
    }
}

void addAttribute(NodeProto& node, std::string_view name, const std::string& value) {
    if (value.starts_with('[')) {
        AttributeProto& list = resetAttribute(node, name, AttributeProto::INTS);
        for (const std::string_view number : split(std::string_view(value).substr(1), ",")) {
            list.add_ints(std::stoll(std::string(number)));
        }
    } else if (value.find('.') != std::string::npos) {
        resetAttribute(node, name, AttributeProto::FLOAT).set_f(std::stof(value));
    } else {
        setAttribute(node, name, name == "to" ? onnxIdOf(parseDType(value).value()) : std::stoll(value));
    }
}

std::string textOf(const AttributeProto& attribute) {
    if (attribute.name() == "to") {
        return std::string(nameOf(dtypeOf(attribute.i())));
    }
    if (attribute.has_f()) {
        return fmt::format("{:#}", attribute.f());
    }
    return attribute.has_i() ? std::to_string(attribute.i()) : fmt::format("[{}]", fmt::join(attribute.ints(), ","));
}

std::size_t indexOf(const Contents& contents, const std::string& name) {
    return static_cast<std::size_t>(std::ranges::find(contents.tensors, name, &Tensor::name) -
                                    contents.tensors.begin());
}

} // namespace

void addNodes(Repeated<NodeProto>& nodes, const Lines& lines) {
    for (const std::string_view line : lines) {
        const std::size_t equals = line.find(" = ");
        const std::size_t open = line.find('(');
        const std::size_t close = line.find(')');
        NodeProto& node = *nodes.Add();
        node.set_op_type(std::string(line.substr(equals + 3, open - equals - 3)));
        addNames(*node.mutable_output(), line.substr(0, equals));
        addNames(*node.mutable_input(), line.substr(open + 1, close - open - 1));
        for (const std::string_view attribute : split(line.substr(close + 1), " ")) {
            if (const std::size_t at = attribute.find('='); at != std::string_view::npos) {
                addAttribute(node, attribute.substr(0, at), std::string(attribute.substr(at + 1)));
            }
        }
    }
}

Lines linesOf(const Repeated<NodeProto>& nodes) {
    Lines lines;
    for (const NodeProto& node : nodes) {
        lines.push_back(
            fmt::format("{} = {}({})", fmt::join(node.output(), ", "), node.op_type(), fmt::join(node.input(), ", ")));
        for (const AttributeProto& attribute : node.attribute()) {
            if (!attribute.has_g() && !attribute.has_t()) {
                lines.back() += fmt::format(" {}={}", attribute.name(), textOf(attribute));
            }
        }
    }
    return lines;
}

void declare(Repeated<ValueInfoProto>& values, const std::string& name, DType dtype) {
    ValueInfoProto& value = *values.Add();
    value.set_name(name);
    value.mutable_type()->mutable_tensor_type()->set_elem_type(onnxIdOf(dtype));
}

Sketch::Sketch(const Lines& nodes, const std::vector<Tensor>& weights, std::int64_t opset) {
    model.proto.set_ir_version(7);
    model.proto.add_opset_import()->set_version(opset);
    addNodes(*graph().mutable_node(), nodes);
    declare(*graph().mutable_input(), "x");
    declare(*graph().mutable_output(), "y");
    for (const Tensor& weight : weights) {
        addWeight(graph(), weight);
    }
}

GraphProto& Sketch::addBody(GraphProto& outer, int node, const std::string& attribute, const Lines& nodes,
                            const std::string& output) {
    GraphProto& body = *resetAttribute(*outer.mutable_node(node), attribute, AttributeProto::GRAPH).mutable_g();
    addNodes(*body.mutable_node(), nodes);
    declare(*body.mutable_output(), output);
    return body;
}

TensorProto& Sketch::addWeight(GraphProto& graph, const Tensor& tensor) {
    TensorProto& proto = *graph.add_initializer();
    proto.set_name(tensor.name);
    model.store(proto, tensor);
    return proto;
}

Lines Sketch::weights() const {
    Lines lines;
    for (const TensorProto& tensor : model.proto.graph().initializer()) {
        lines.push_back(fmt::format("{} {} [{}]", tensor.name(), nameOf(dtypeOf(tensor.data_type())),
                                    fmt::join(tensor.dims(), ", ")));
    }
    return lines;
}

std::string Sketch::bytes() const {
    return Bytes::join(assemble(model)).toString();
}

Checkpoint Sketch::open(const test::TempDir& folder) const {
    return openBytes(folder, bytes());
}

void Sketch::run(void (*pass)(Model&, Changes), const std::string& name, const std::optional<Tensor>& after) {
    const Contents contents(model);
    const std::size_t index = indexOf(contents, name);
    const Tensor& before = contents.tensors.at(index);
    const Value& value = *contents.values.at(index);
    pass(model, std::array{Change{{value.scope->id, value.name},
                                  usageOf(contents.graph, value, before),
                                  &before,
                                  after ? &*after : nullptr,
                                  value.name}});
}

Checkpoint openBytes(const test::TempDir& folder, const std::string& bytes) {
    return *openCheckpoint(test::writeFile(folder / "model.onnx", bytes));
}

Tensor quantizedIn(const Sketch& sketch, const std::string& name, std::string_view scheme) {
    const Contents contents(sketch.model);
    const std::size_t index = indexOf(contents, name);
    const Tensor& tensor = contents.tensors.at(index);
    const Value& value = *contents.values.at(index);
    return Candidate{contents.graph, tensor, usageOf(contents.graph, value, tensor)}.quantized(
        {.scheme = Scheme::parse(scheme)});
}

std::string sizedField(int number, const std::string& content) {
    std::string field;
    appendFrame(field, number, content.size());
    return field + content;
}

std::string varintField(int number, std::uint64_t value) {
    std::string field;
    appendVarint(field, tagOf(number, WireType::Varint));
    appendVarint(field, value);
    return field;
}

} // namespace ingot::onnx
