#include "app/cli/commands.h"
#include "app/cli/report.h"
#include "core/analysis/statistics.h"
#include "core/convert/selection.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/name_index.h"

namespace ingot::cli {
namespace {

constexpr std::size_t histogramBins = 64;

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
            return {tensor->name, tensor->typeLabel(), tensor->notes().damage.empty() ? "no values" : "damaged"};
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

} // namespace ingot::cli
