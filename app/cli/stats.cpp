#include "app/cli/commands.h"
#include "app/cli/report.h"
#include "core/analysis/spectrum.h"
#include "core/analysis/statistics.h"
#include "core/convert/selection.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/name_index.h"

#include <fmt/format.h>

namespace ingot::cli {
namespace {

constexpr std::size_t histogramBins = 64;
constexpr std::size_t singularValuesGiven = 32;
constexpr std::size_t singularValuesPrinted = 8;

struct TensorStatistics {
    const Tensor* tensor;
    Summary summary;
    std::vector<double> quantiles;
    std::vector<double> histogram;
    std::optional<Spectrum> spectrum;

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
        if (spectrum) {
            row["singular_values"] = spectrum->singularValues;
            row["stable_rank"] = spectrum->stableRank;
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
        if (spectrum) {
            const std::vector<double>& values = spectrum->singularValues;
            cells.push_back(formatNumber(spectrum->stableRank));
            cells.push_back(fmt::format(
                "{:.4g}", fmt::join(std::span(values).first(std::min(values.size(), singularValuesPrinted)), " ")));
        }
        return cells;
    }
};

/// Each small matrix gets a thread. The large ones take much memory, so they go one at a time, on all threads.
void measureSpectra(std::span<TensorStatistics> rows) {
    Job::current().begin(0);
    for (const TensorStatistics& row : rows) {
        Job::current().extend(hasSpectrum(*row.tensor) ? row.tensor->count() : 0);
    }
    const auto measureIf = [](TensorStatistics& row, bool isLarge) {
        constexpr std::uint64_t large = std::uint64_t{1} << 22;
        if (hasSpectrum(*row.tensor) && (row.tensor->count() > large) == isLarge) {
            row.spectrum = spectrumOf(*row.tensor, singularValuesGiven);
        }
    };
    parallelFor(rows.size(), [&](std::size_t i) { measureIf(rows[i], false); });
    std::ranges::for_each(rows, [&](TensorStatistics& row) { measureIf(row, true); });
}

} // namespace

Status runStats(const Arguments& arguments) {
    const CheckpointPtr checkpoint = openCheckpoint(arguments.path);
    keepUntilExit(checkpoint);
    const std::vector<bool> selected = select(*checkpoint, arguments.only);
    std::vector<TensorStatistics> rows;
    for (const Tensor* tensor : inNaturalOrder(checkpoint->tensors)) {
        if (selected[tensor->id]) {
            rows.push_back({tensor});
            Job::current().extend(tensor->count());
        }
    }
    parallelFor(rows.size(), [&](std::size_t i) { rows[i].measure(arguments.quantiles); });
    if (arguments.spectrum) {
        measureSpectra(rows);
    }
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
    std::string alignment = "ll" + std::string(table.columns.size() - 2, 'r');
    if (arguments.spectrum) {
        table.columns.insert(table.columns.end(), {"stable rank", "largest singular values"});
        alignment += "rl";
    }
    table.rows.resize(rows.size());
    parallelFor(rows.size(), [&](std::size_t i) { table.rows[i] = rows[i].toCells(); });
    printTable(table, alignment);
    printFindings(checkpoint->findings);
    return Status::Done;
}

} // namespace ingot::cli
