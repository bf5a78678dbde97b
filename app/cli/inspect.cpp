// The commands that read one checkpoint and change nothing.
#include "app/cli/commands.h"
#include "app/cli/report.h"
#include "core/analysis/scan.h"
#include "core/convert/extract.h"
#include "core/convert/selection.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/name_index.h"

namespace ingot::cli {
namespace {

constexpr std::size_t histogramBins = 64;

Checkpoint storedParts(const Checkpoint& checkpoint) {
    Checkpoint raw = checkpoint;
    raw.tensors.clear();
    for (const Tensor& tensor : checkpoint.tensors) {
        std::ranges::copy(tensor.parts(), std::back_inserter(raw.tensors));
    }
    return raw;
}

Json describeAsJson(const Tensor& tensor) {
    Json row{{"name", tensor.name},
             {"dtype", tensor.quantized ? std::string(nameOf(tensor.dtype)) : tensor.typeLabel()},
             {"shape", tensor.shape},
             {"bytes", tensor.storedSize()}};
    if (tensor.quantized) {
        row["scheme"] = tensor.quantized->scheme;
        row["layout"] = tensor.quantized->layout;
        std::ranges::transform(tensor.parts(), std::back_inserter(row["parts"] = Json::array()), &Tensor::name);
    }
    if (const Remarks& remarks = tensor.remarks(); !remarks.scope.empty() || !remarks.users.empty()) {
        row["scope"] = remarks.scope;
        row["users"] = remarks.users;
    }
    return row;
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
        metadata.emplace_back(key, value);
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
    printJson(head, "tensors", tensors.size(), [&](std::size_t i) { return describeAsJson(*tensors[i]); });
}

void printInfo(const Checkpoint& checkpoint, std::uint64_t parameters) {
    printLine(fmt::format("{}: {}, {} parameters, {}, {}", checkpoint.path.string(), checkpoint.format,
                          formatCount(parameters), formatBytes(checkpoint.storedSize()),
                          countOf(checkpoint.tensors.size(), "tensor")));
    const bool hasScopes =
        std::ranges::any_of(checkpoint.tensors, [](const Tensor& tensor) { return !tensor.remarks().scope.empty(); });
    Table tensors{"Tensors", {"name", "dtype", "shape", "size", hasScopes ? "scope" : ""}};
    for (const Tensor* tensor : inNaturalOrder(checkpoint.tensors)) {
        tensors.rows.push_back({tensor->name, tensor->typeLabel(), formatShape(tensor->shape),
                                formatBytes(tensor->storedSize()), tensor->remarks().scope});
    }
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

struct TensorStatistics {
    const Tensor* tensor;
    Summary summary;
    std::vector<double> quantiles;
    std::vector<double> histogram;

    void measure(bool withQuantiles) {
        if (!tensor->isReadable()) {
            return;
        }
        if (!withQuantiles) {
            summary = summarize(*tensor);
            return;
        }
        const Statistics all = describe(*tensor);
        summary = all.summary;
        quantiles.assign(all.quantiles.begin(), all.quantiles.end());
        histogram = all.distribution.histogram(all.distribution.low(), all.distribution.high(), histogramBins);
    }

    [[nodiscard]] Json toJson() const {
        const auto counted = [&](std::uint64_t count) { return tensor->isReadable() ? Json(count) : Json(); };
        Json row{{"name", tensor->name},        {"min", summary.min},         {"max", summary.max},
                 {"mean", summary.mean},        {"std", summary.std},         {"zeros", counted(summary.zeros)},
                 {"nan", counted(summary.nan)}, {"inf", counted(summary.inf)}};
        if (!quantiles.empty()) {
            row["quantiles"] = quantiles;
            row["histogram"] = histogram;
        }
        return row;
    }

    [[nodiscard]] std::vector<std::string> toCells() const {
        if (!tensor->isReadable()) {
            return {tensor->name, tensor->typeLabel(), tensor->remarks().damage.empty() ? "no values" : "damaged"};
        }
        std::vector<std::string> cells{tensor->name, tensor->typeLabel()};
        std::ranges::transform(std::array{summary.min, summary.max, summary.mean, summary.std},
                               std::back_inserter(cells), formatNumber);
        std::ranges::transform(std::array{summary.zeros, summary.nan, summary.inf}, std::back_inserter(cells),
                               [](auto count) { return std::to_string(count); });
        std::ranges::transform(quantiles, std::back_inserter(cells), formatNumber);
        return cells;
    }
};

} // namespace

Status runInfo(const Arguments& arguments) {
    const CheckpointPtr logical = openCheckpoint(arguments.path);
    const CheckpointPtr shown = arguments.raw ? std::make_shared<Checkpoint>(storedParts(*logical)) : logical;
    if (!arguments.csv.empty()) {
        saveCsv(*shown, arguments.csv, arguments.force);
    }
    (arguments.json ? printInfoAsJson : printInfo)(*shown, logical->parameters());
    return Status::Done;
}

Status runStats(const Arguments& arguments) {
    const CheckpointPtr checkpoint = openCheckpoint(arguments.path);
    const std::vector<bool> selected = select(*checkpoint, arguments.only);
    std::vector<TensorStatistics> rows;
    for (const Tensor* tensor : inNaturalOrder(checkpoint->tensors)) {
        if (selected[tensor->id]) {
            rows.push_back({tensor});
            Job::current().extend(tensor->count());
        }
    }
    parallelFor(rows.size(), [&](std::size_t i) { rows[i].measure(arguments.quantiles); });
    if (const auto changed = checkpoint->changedFile()) {
        fail("{}: changed on disk while it was being read", changed->string());
    }
    if (arguments.json) {
        Json head{{"findings", toJson(checkpoint->findings)}};
        if (arguments.quantiles) {
            head["quantile_levels"] = quantileLevels;
        }
        printJson(head, "tensors", rows.size(), [&](std::size_t i) { return rows[i].toJson(); });
        return Status::Done;
    }
    Table table{.columns = {"name", "dtype", "min", "max", "mean", "std", "zeros", "nan", "inf"}};
    for (const double level : std::span(quantileLevels).first(arguments.quantiles ? quantileLevels.size() : 0)) {
        table.columns.push_back(fmt::format("{:g}%", level * 100));
    }
    table.rows.resize(rows.size());
    parallelFor(rows.size(), [&](std::size_t i) { table.rows[i] = rows[i].toCells(); });
    printTable(table, "ll" + std::string(table.columns.size(), 'r'));
    printFindings(checkpoint->findings);
    return Status::Done;
}

Status runCheck(const Arguments& arguments) {
    const CheckpointPtr checkpoint = openCheckpoint(arguments.path);
    std::vector<Finding> findings = checkpoint->findings;
    if (arguments.values) {
        std::ranges::move(scanValues(*checkpoint).findings, std::back_inserter(findings));
    }
    const bool isSound =
        std::ranges::all_of(findings, [](const Finding& finding) { return finding.severity == Severity::Info; });
    if (arguments.json) {
        printJson({{"findings", toJson(findings)}});
    } else {
        printFindings(findings);
        if (isSound) {
            printLine(fmt::format("{}: no problems in the {} of {}", arguments.path,
                                  arguments.values ? "headers and values" : "headers",
                                  countOf(checkpoint->tensors.size(), "tensor")));
        }
    }
    return isSound ? Status::Done : Status::Found;
}

Status runExtract(const Arguments& arguments) {
    const CheckpointPtr checkpoint = openCheckpoint(arguments.path);
    const Tensor* found = checkpoint->find(arguments.other);
    for (auto tensor = checkpoint->tensors.begin(); found == nullptr && tensor != checkpoint->tensors.end(); ++tensor) {
        const auto part = std::ranges::find(tensor->parts(), arguments.other, &Tensor::name);
        found = part == tensor->parts().end() ? nullptr : &*part;
    }
    if (!found) {
        fail("{}: has no tensor named \"{}\"; `ingot-cli info` lists them", arguments.path, arguments.other);
    }
    saveNpy(*checkpoint, *found, arguments.output, arguments.force);
    return Status::Done;
}

} // namespace ingot::cli
