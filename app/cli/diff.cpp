#include "core/analysis/diff.h"

#include "app/cli/commands.h"
#include "app/cli/outputs.h"
#include "app/cli/report.h"
#include "core/formats/registry.h"
#include "core/io/text.h"
#include "core/passes/from_gguf.h"
#include "core/run/texts.h"

#include <cmath>
#include <fmt/core.h>
#include <numeric>

namespace ingot::cli {
namespace {

struct Comparison {
    const Checkpoint& a;
    const Checkpoint& b;
    Matching matching;
    std::vector<Difference> differences;
    std::optional<OutputComparison> outputs;

    [[nodiscard]] bool differs(std::size_t pair) const {
        return !differences[pair].identical() ||
               a.tensors[matching.pairs[pair].a].typeLabel() != b.tensors[matching.pairs[pair].b].typeLabel();
    }

    [[nodiscard]] std::uint64_t nonFinite(std::size_t pair) const {
        return nonFiniteIn(a.tensors[matching.pairs[pair].a], b.tensors[matching.pairs[pair].b], differences[pair]);
    }

    /// Those with a NaN or an Inf first.
    [[nodiscard]] std::vector<std::size_t> pairsInOrder() const {
        std::vector<std::size_t> pairs(differences.size());
        std::iota(pairs.begin(), pairs.end(), 0);
        std::ranges::stable_partition(pairs, [this](std::size_t pair) { return nonFinite(pair) > 0; });
        return pairs;
    }

    [[nodiscard]] std::vector<std::string> cellsOf(std::size_t pair) const {
        const auto [i, j] = matching.pairs[pair];
        const Difference& difference = differences[pair];
        const bool isMeasured = difference.noise > 0;
        std::string remark = difference.mismatched > 0 ? "differs in its bytes" : "";
        if (nonFinite(pair) > 0) {
            remark = fmt::format("NaN or Inf in {}", countOf(nonFinite(pair), "value"));
        }
        return {a.tensors[i].name,
                a.tensors[i].typeLabel(),
                b.tensors[j].typeLabel(),
                isMeasured ? fmt::format("{:.3g}%", 100 * relativeChangeOf(difference)) : "-",
                isMeasured && !std::isnan(cosineOf(difference)) ? fmt::format("{:.6f}", cosineOf(difference)) : "-",
                formatSqnr(difference),
                formatNumber(difference.maxAbsError),
                remark};
    }

    void printAsJson() const {
        const auto names = [](const Checkpoint& side, std::span<const std::size_t> indexes) {
            Json list = Json::array();
            std::ranges::transform(indexes, std::back_inserter(list),
                                   [&](std::size_t i) { return side.tensors[i].name; });
            return list;
        };
        Json head{{"only_in_a", names(a, matching.onlyInA)},
                  {"only_in_b", names(b, matching.onlyInB)},
                  {"prefix_a", matching.prefixA},
                  {"prefix_b", matching.prefixB},
                  {"reshaped", Json::array()},
                  {"metadata", Json::array()}};
        for (const auto [i, j] : matching.reshaped) {
            head["reshaped"].push_back(
                {{"name", a.tensors[i].name}, {"a", a.tensors[i].shape}, {"b", b.tensors[j].shape}});
        }
        for (const Matching::MetadataChange& change : matching.metadata) {
            head["metadata"].push_back({{"key", change.key},
                                        {"a", change.a ? Json(*change.a) : Json()},
                                        {"b", change.b ? Json(*change.b) : Json()}});
        }
        if (outputs) {
            head["outputs"] = toJson(*outputs);
        }
        printJson(head, "tensors", differences.size(), [&, order = pairsInOrder()](std::size_t at) {
            const std::size_t pair = order[at];
            const auto [i, j] = matching.pairs[pair];
            Json row{{"name", a.tensors[i].name}, {"a", a.tensors[i].typeLabel()}, {"b", b.tensors[j].typeLabel()}};
            addDifference(row, differences[pair]);
            const bool hasValues = a.tensors[i].isReadable() && b.tensors[j].isReadable();
            row["relative_change"] = hasValues ? Json(relativeChangeOf(differences[pair])) : Json();
            row["cosine"] = cosineOf(differences[pair]);
            return row;
        });
    }

    void print() const {
        Table table{.columns = {"name", "A", "B", "change", "cosine", "SQNR", "max error", ""}};
        std::vector<std::string_view> broken;
        std::uint64_t brokenValues = 0;
        for (const std::size_t pair : pairsInOrder()) {
            if (differs(pair)) {
                table.rows.push_back(cellsOf(pair));
            }
            if (nonFinite(pair) > 0) {
                broken.push_back(a.tensors[matching.pairs[pair].a].name);
                brokenValues += nonFinite(pair);
            }
        }
        const std::size_t changed = table.rows.size();
        for (const auto [i, j] : matching.reshaped) {
            table.rows.push_back({a.tensors[i].name, formatShape(a.tensors[i].shape), formatShape(b.tensors[j].shape),
                                  "", "", "", "", "reshaped"});
        }
        for (const std::size_t i : matching.onlyInA) {
            table.rows.push_back({a.tensors[i].name, a.tensors[i].typeLabel(), "-", "", "", "", "", "only in A"});
        }
        for (const std::size_t j : matching.onlyInB) {
            table.rows.push_back({b.tensors[j].name, "-", b.tensors[j].typeLabel(), "", "", "", "", "only in B"});
        }
        std::ranges::sort(std::span(table.rows).subspan(broken.size()), naturalLess,
                          [](const auto& row) { return std::string_view(row.front()); });
        if (!table.rows.empty()) {
            printTable(table, "lllrrrr");
        }
        for (const Matching::MetadataChange& change : matching.metadata) {
            printLine(fmt::format("metadata {}: {:.100} -> {:.100}", change.key, printable(change.a.value_or("(none)")),
                                  printable(change.b.value_or("(none)"))));
        }
        if (matching.prefixA != matching.prefixB) {
            printLine(
                fmt::format(R"(Names were matched with "{}" in A for "{}" in B.)", matching.prefixA, matching.prefixB));
        }
        printLine(fmt::format("{} identical, {} changed, {} reshaped, {} only in A, {} only in B{}",
                              differences.size() - changed, changed, matching.reshaped.size(), matching.onlyInA.size(),
                              matching.onlyInB.size(),
                              broken.empty() ? ""
                                             : fmt::format("; NaN or Inf in {}, in {}", countOf(brokenValues, "value"),
                                                           listOf(broken, 3))));
        if (outputs) {
            printOutputs(*outputs);
        }
    }
};

} // namespace

Status runDiff(const Arguments& arguments) {
    const CheckpointPtr first = openCheckpoint(arguments.path);
    const CheckpointPtr second = openCheckpoint(arguments.other);
    const CheckpointPtr a = comparableWith(first, *second);
    const CheckpointPtr b = comparableWith(second, *first);
    Comparison comparison{*a, *b, matchTensors(*a, *b)};
    const Matching& matching = comparison.matching;
    if (arguments.eval) {
        comparison.outputs = compareOutputs(first, second, readText(arguments.evalText, evaluationText));
    }
    comparison.differences = comparePairs(*a, *b, matching);
    arguments.json ? comparison.printAsJson() : comparison.print();

    bool differs = !matching.onlyInA.empty() || !matching.onlyInB.empty() || !matching.reshaped.empty() ||
                   !matching.metadata.empty() || matching.prefixA != matching.prefixB;
    for (std::size_t pair = 0; pair < matching.pairs.size(); ++pair) {
        differs = differs || comparison.differs(pair);
    }
    return differs ? Status::Found : Status::Done;
}

} // namespace ingot::cli
