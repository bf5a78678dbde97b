#include "app/cli/commands.h"
#include "app/cli/report.h"
#include "core/convert/extract.h"
#include "core/formats/registry.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/name_index.h"
#include "core/model/node_paths.h"
#include "core/model/typed_value.h"

#include <fmt/format.h>

namespace ingot::cli {
namespace {

Checkpoint storedParts(const Checkpoint& checkpoint) {
    Checkpoint raw = checkpoint;
    raw.tensors.clear();
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.notes().leftOut.empty()) {
            std::ranges::copy(tensor.parts(), std::back_inserter(raw.tensors));
        }
    }
    return raw;
}

/// Where a tensor's name is only a number, its node's path.
class NodePaths {
public:
    explicit NodePaths(const Checkpoint& checkpoint) : tensors_(checkpoint.tensors), paths_(nodePathsOf(tensors_)) {}

    [[nodiscard]] bool isEmpty() const { return paths_.empty(); }
    [[nodiscard]] std::string of(const Tensor& tensor) const {
        return isEmpty() ? "" : paths_[static_cast<std::size_t>(&tensor - tensors_.data())];
    }

private:
    std::span<const Tensor> tensors_;
    std::vector<std::string> paths_;
};

Json describeAsJson(const Tensor& tensor, const std::string& path) {
    Json row{{"name", tensor.name},
             {"dtype", tensor.quantized ? std::string(nameOf(tensor.dtype)) : tensor.typeLabel()},
             {"shape", tensor.shape},
             {"bytes", tensor.storedSize()}};
    if (tensor.quantized) {
        row["scheme"] = tensor.quantized->scheme;
        row["layout"] = tensor.quantized->layout;
        std::ranges::transform(tensor.parts(), std::back_inserter(row["parts"] = Json::array()), &Tensor::name);
    }
    if (const GraphUse& use = tensor.graphUse(); !use.scope.empty() || !use.users.empty()) {
        row["scope"] = use.scope;
        row["users"] = use.users;
    }
    if (!path.empty()) {
        row["path"] = path;
    }
    return row;
}

Json typedJson(const TypedValue& value) {
    Json items = Json::array();
    for (std::size_t i = 0; i < value.size(); ++i) {
        const Json item =
            value.dtype() == DType::String ? Json(value.text(i)) : Json::parse(value.text(i), nullptr, false);
        items.push_back(item.is_discarded() ? Json() : item);
    }
    return value.isArray() ? items : items[0];
}

void printInfoAsJson(const Checkpoint& checkpoint, std::uint64_t parameters) {
    Json head{{"format", checkpoint.format},
              {"parameters", parameters},
              {"bytes", checkpoint.storedSize()},
              {"metadata", Json::object()},
              {"findings", toJson(checkpoint.findings)},
              {"dtypes", Json::array()},
              {"tables", Json::array()}};
    // Keys are unique already, and an ordered object would search for each.
    auto& metadata = static_cast<Json::object_t::Container&>(head["metadata"].get_ref<Json::object_t&>());
    for (const auto& [key, value] : checkpoint.metadata) {
        const TypedValue* typed = findTyped(checkpoint, key);
        metadata.emplace_back(key, typed ? typedJson(*typed) : Json(value));
    }
    for (const TypeTotal& total : totalsByType(checkpoint)) {
        head["dtypes"].push_back({{"dtype", total.label},
                                  {"tensors", total.tensors},
                                  {"parameters", total.parameters},
                                  {"bytes", total.bytes}});
    }
    for (const Table& table : checkpoint.tables) {
        head["tables"].push_back({{"title", table.title}, {"columns", table.columns}, {"rows", table.rows}});
    }
    const std::vector<const Tensor*> tensors = inNaturalOrder(checkpoint.tensors);
    const NodePaths paths(checkpoint);
    printJson(head, "tensors", tensors.size(),
              [&](std::size_t i) { return describeAsJson(*tensors[i], paths.of(*tensors[i])); });
}

void printInfo(const Checkpoint& checkpoint, std::uint64_t parameters) {
    printLine(fmt::format("{}: {}, {} parameters, {}, {}", checkpoint.path.string(), checkpoint.format,
                          formatCount(parameters), formatBytes(checkpoint.storedSize()),
                          countOf(checkpoint.tensors.size(), "tensor")));
    const bool hasScopes =
        std::ranges::any_of(checkpoint.tensors, [](const Tensor& tensor) { return !tensor.graphUse().scope.empty(); });
    const NodePaths paths(checkpoint);
    Table tensors{"Tensors",
                  {"name", "dtype", "shape", "size", hasScopes ? "scope" : "", paths.isEmpty() ? "" : "path"}};
    const std::vector<const Tensor*> ordered = inNaturalOrder(checkpoint.tensors);
    tensors.rows.resize(ordered.size());
    parallelFor(ordered.size(), [&](std::size_t i) {
        const Tensor& tensor = *ordered[i];
        tensors.rows[i] = {tensor.name,
                           tensor.typeLabel(),
                           formatShape(tensor.shape),
                           formatBytes(tensor.storedSize()),
                           tensor.graphUse().scope,
                           paths.of(tensor)};
    });
    printTable(tensors, "lllr");
    Table totals{"Totals", {"dtype", "tensors", "parameters", "size"}};
    for (const TypeTotal& total : totalsByType(checkpoint)) {
        totals.rows.push_back(
            {total.label, std::to_string(total.tensors), formatCount(total.parameters), formatBytes(total.bytes)});
    }
    printTable(totals, "lrrr");
    std::ranges::for_each(checkpoint.tables, [](const Table& table) { printTable(table); });
    if (!checkpoint.metadata.empty()) {
        constexpr std::size_t longest = 200;
        Table metadata{"Metadata", {"key", "value"}};
        for (const auto& [key, value] : checkpoint.metadata) {
            metadata.rows.push_back(
                {key, value.size() > longest ? value.substr(0, longest) + "... (--json has all of it)" : value});
        }
        printTable(metadata);
    }
    if (!checkpoint.findings.empty()) {
        printLine("");
        printFindings(checkpoint.findings);
    }
}

} // namespace

Status runInfo(const Arguments& arguments) {
    const CheckpointPtr logical = openCheckpoint(arguments.path);
    keepUntilExit(logical);
    const CheckpointPtr shown = arguments.raw ? std::make_shared<Checkpoint>(storedParts(*logical)) : logical;
    if (!arguments.csv.empty()) {
        saveCsv(*shown, arguments.csv, arguments.force);
    }
    (arguments.json ? printInfoAsJson : printInfo)(*shown, logical->parameters());
    return Status::Done;
}

} // namespace ingot::cli
