#include "core/analysis/scan.h"

#include "core/analysis/compare.h"
#include "core/analysis/token_rows.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"

#include <algorithm>
#include <map>

namespace ingot {
namespace {

/// Past this many findings of a kind, the rest are only counted.
constexpr std::size_t mostOfAKind = 50;

class Report {
public:
    void add(Severity severity, std::string_view kind, const Tensor& tensor, std::string_view message) {
        if (++counts_[{severity, kind}] <= mostOfAKind) {
            findings_.push_back({severity, fmt::format("{} {}", tensor.name, message), tensor.name});
        }
    }

    std::vector<Finding> finish() && {
        for (const auto& [kind, count] : counts_) {
            if (count > mostOfAKind) {
                findings_.push_back(
                    {kind.first, fmt::format("{} {}", countOf(count - mostOfAKind, "more tensor"), kind.second)});
            }
        }
        std::ranges::stable_sort(findings_, std::greater(), &Finding::severity);
        return std::move(findings_);
    }

private:
    std::vector<Finding> findings_;
    std::map<std::pair<Severity, std::string_view>, std::size_t> counts_;
};

void reportValues(const Tensor& tensor, const Summary& summary, Report& report) {
    if (summary.nan > 0) {
        report.add(Severity::Error, "with NaN", tensor,
                   fmt::format("holds {}; training or a conversion overflowed, so go back to an earlier copy",
                               countOf(summary.nan, "NaN value")));
    }
    if (summary.inf > 0) {
        report.add(Severity::Warning, "with Inf", tensor,
                   fmt::format("holds {}; unless it is a mask, something overflowed, so go back to a wider type",
                               countOf(summary.inf, "Inf value")));
    }
    if (summary.count > 1 && summary.zeros == summary.count && info(tensor.valueType()).isFloat()) {
        // A recurrent layer's first state, of [directions, 1, size], is zeros by design.
        const bool isState = !tensor.graphUse().users.empty() && tensor.shape.size() == 3 && tensor.shape[0] <= 2 &&
                             tensor.shape[1] == 1;
        const bool isMatrix =
            !isState && std::ranges::count_if(tensor.shape, [](std::uint64_t size) { return size > 1; }) > 1;
        report.add(isMatrix ? Severity::Warning : Severity::Info, "of all zeros", tensor,
                   isMatrix ? "is all zeros; it was never trained, or was lost in a conversion or a download"
                            : "is all zeros, as an untrained bias or a first state is");
    }
}

void reportUntrainedRows(const Checkpoint& checkpoint, const Tensor& tensor, Report& report) {
    constexpr std::size_t mostNamed = 3;
    Job::current().extend(tensor.count());
    const std::vector<std::uint64_t> rows = findUntrainedRows(tensor);
    // The padding token's row is zero by design.
    if (rows.size() < 2) {
        return;
    }
    const std::vector<std::string> tokens = readTokens(checkpoint, tensor.shape[0]);
    std::vector<std::string> names;
    names.reserve(rows.size());
    for (const std::uint64_t row : rows) {
        names.push_back(tokens.empty() ? std::to_string(row)
                                       : fmt::format("“{:.40}” (row {})", printable(tokens[row]), row));
    }
    report.add(Severity::Info, "with untrained rows", tensor,
               fmt::format("has {} that look untrained: {}. The model has learned nothing about these tokens, so "
                           "train their rows before you use them",
                           countOf(rows.size(), "row"),
                           listOf(std::vector<std::string_view>(names.begin(), names.end()), mostNamed)));
}

/// Identical tensors have identical summaries, so only those are read again.
void reportTwins(const Checkpoint& checkpoint, std::span<const std::optional<Summary>> summaries, Report& report) {
    std::map<std::tuple<double, double, double, double, DType, Shape>, std::vector<std::size_t>> alike;
    for (std::size_t i = 0; i < summaries.size(); ++i) {
        const Tensor& tensor = checkpoint.tensors[i];
        const std::optional<Summary>& summary = summaries[i];
        // A graph's small constants repeat by design, and so do untrained biases and norms.
        const bool repeatsByDesign = (!tensor.graphUse().users.empty() && tensor.count() < 256) ||
                                     (summary && summary->std == 0 && (tensor.shape.size() < 2 || summary->max == 0));
        if (summary && summary->finite() > 0 && !repeatsByDesign && !tensor.notes().aliasOf) {
            alike[{summary->mean, summary->std, summary->min, summary->max, tensor.dtype, tensor.shape}].push_back(i);
        }
    }
    for (auto& [key, group] : alike) {
        // Permutations of one another share a summary too, and must not make this quadratic.
        for (int round = 0; round < 8 && group.size() > 1; ++round) {
            const Tensor& first = checkpoint.tensors[group.front()];
            std::vector<std::string_view> twins;
            group.erase(group.begin());
            std::erase_if(group, [&](std::size_t i) {
                Job::current().extend(first.count());
                const bool same = compare(first, checkpoint.tensors[i]).identical();
                if (same) {
                    twins.push_back(checkpoint.tensors[i].name);
                }
                return same;
            });
            if (!twins.empty()) {
                report.add(Severity::Info, "stored twice", first,
                           fmt::format("is identical to {}; where the model ties them, dropping the copies saves {}",
                                       listOf(twins), formatBytes(twins.size() * first.storedSize())));
            }
        }
    }
}

} // namespace

Scan scanValues(const Checkpoint& checkpoint) {
    const std::vector<Tensor>& tensors = checkpoint.tensors;
    Job::current().begin(checkpoint.parameters());
    Scan scan{.summaries = std::vector<std::optional<Summary>>(tensors.size())};
    std::vector<std::string> failures(tensors.size());
    parallelFor(tensors.size(), [&](std::size_t i) {
        try {
            scan.summaries[i] = tensors[i].isReadable() ? std::optional(summarize(tensors[i])) : std::nullopt;
        } catch (const Error& error) {
            failures[i] = error.what();
        }
    });
    Report report;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        if (scan.summaries[i]) {
            reportValues(tensors[i], *scan.summaries[i], report);
            if (hasTokenRows(tensors[i]) && !tensors[i].notes().aliasOf) {
                reportUntrainedRows(checkpoint, tensors[i], report);
            }
        } else if (!failures[i].empty()) {
            report.add(Severity::Error, "that cannot be read", tensors[i], "cannot be read: " + failures[i]);
        }
    }
    reportTwins(checkpoint, scan.summaries, report);
    scan.findings = std::move(report).finish();
    return scan;
}

} // namespace ingot
