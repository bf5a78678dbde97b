#include "core/formats/onnx/tables.h"

#include <fmt/format.h>

#include <map>

namespace ingot::onnx {
namespace {

std::string elementName(int onnxId) {
    const DType dtype = dtypeOf(onnxId);
    return dtype == DType::Unknown ? fmt::format("type {}", onnxId) : std::string(nameOf(dtype));
}

std::string typeName(const TypeProto& type) {
    if (type.has_sequence_type()) {
        return "sequence of " + typeName(type.sequence_type().elem_type());
    }
    if (type.has_optional_type()) {
        return "optional " + typeName(type.optional_type().elem_type());
    }
    if (type.has_map_type()) {
        return fmt::format("map from {} to {}", elementName(type.map_type().key_type()),
                           typeName(type.map_type().value_type()));
    }
    if (type.has_sparse_tensor_type()) {
        return "sparse " + elementName(type.sparse_tensor_type().elem_type());
    }
    return type.has_tensor_type() ? elementName(type.tensor_type().elem_type()) : "?";
}

std::string shapeName(const TypeProto& type) {
    const TypeProto::Array& array = type.has_sparse_tensor_type() ? type.sparse_tensor_type() : type.tensor_type();
    std::vector<std::string> dimensions;
    for (const TypeProto::Dimension& dimension : array.shape().dim()) {
        if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
            dimensions.push_back(std::to_string(dimension.dim_value()));
        } else {
            dimensions.push_back(dimension.dim_param().empty() ? "?" : dimension.dim_param());
        }
    }
    return array.has_shape() ? fmt::format("[{}]", fmt::join(dimensions, ", ")) : "";
}

Table modelTable(const ModelProto& model) {
    std::vector<std::string> opsets;
    for (const OpsetProto& opset : model.opset_import()) {
        opsets.push_back(fmt::format("{} {}", opset.domain().empty() ? "ai.onnx" : opset.domain(), opset.version()));
    }
    const std::string& version = model.producer_version();
    Table table{"Model",
                {"property", "value"},
                {{"producer", model.producer_name() + (version.empty() ? "" : " ") + version},
                 {"IR version", std::to_string(model.ir_version())},
                 {"opsets", fmt::to_string(fmt::join(opsets, ", "))},
                 {"graph", model.graph().name()},
                 {"domain", model.domain()},
                 {"version", model.model_version() != 0 ? std::to_string(model.model_version()) : ""},
                 {"description", model.doc_string()}}};
    std::erase_if(table.rows, [](const auto& row) { return row.back().empty(); });
    return table;
}

std::vector<std::string> rowOf(const ValueInfoProto& value) {
    return {value.name(), typeName(value.type()), shapeName(value.type())};
}

Table operatorTable(const Graph& graph) {
    std::map<std::string_view, std::size_t> counts;
    for (const Node& node : graph.nodes()) {
        ++counts[node.op];
    }
    std::multimap<std::size_t, std::string_view, std::greater<>> mostFirst;
    for (const auto& [op, count] : counts) {
        mostFirst.emplace(count, op);
    }
    Table table{"Operators", {"operator", "nodes"}};
    for (const auto& [count, op] : mostFirst) {
        table.rows.push_back({std::string(op), std::to_string(count)});
    }
    return table;
}

} // namespace

std::vector<Table> tablesOf(const Graph& graph) {
    const Scope& main = graph.scopes().front();
    Table inputs{"Inputs", {"name", "dtype", "shape"}};
    Table outputs{"Outputs", inputs.columns};
    for (const ValueInfoProto& input : main.graph->input()) {
        // Old models list every weight as an input.
        if (const Value* value = main.find(input.name()); !value || !value->isStored()) {
            inputs.rows.push_back(rowOf(input));
        }
    }
    std::ranges::transform(main.graph->output(), std::back_inserter(outputs.rows), rowOf);
    return {modelTable(graph.model().proto), inputs, outputs, operatorTable(graph)};
}

} // namespace ingot::onnx
