#include "app/cli/report.h"

#include "app/cli/progress.h"
#include "core/io/parallel_text.h"
#include "core/io/text.h"

#include <fmt/core.h>

#include <cmath>

namespace ingot::cli {
namespace {

std::string dump(const Json& json) {
    return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

/// Prints what append(index, text) makes of each item, some thousands at a time.
template <typename Append>
void printEach(std::size_t count, const Append& append) {
    constexpr std::size_t batch = 16384;
    Progress::finish();
    for (std::size_t first = 0; first < count; first += batch) {
        for (const std::string& part : textInParts(
                 std::min(batch, count - first), [&](std::size_t i, std::string& text) { append(first + i, text); })) {
            fmt::print("{}", part);
        }
    }
}

} // namespace

void printJson(const Json& head, std::string_view key, std::size_t count,
               const std::function<Json(std::size_t)>& item) {
    Progress::finish();
    if (key.empty()) {
        fmt::print("{}\n", dump(head));
        return;
    }
    const std::string opening = head.empty() ? "{}" : dump(head);
    fmt::print("{}{}\"{}\":[", std::string_view(opening).substr(0, opening.size() - 1), head.empty() ? "" : ",", key);
    printEach(count,
              [&](std::size_t i, std::string& text) { text.append(i == 0 ? "\n" : ",\n").append(dump(item(i))); });
    fmt::print("\n]}}\n");
}

Json toJson(std::span<const Finding> findings) {
    Json list = Json::array();
    for (const Finding& finding : findings) {
        list.push_back({{"severity", nameOf(finding.severity)},
                        {"message", finding.message},
                        {"tensor", finding.tensor.empty() ? Json() : Json(finding.tensor)}});
    }
    return list;
}

void addDifference(Json& row, const Difference& difference) {
    row["sqnr_db"] = difference.sqnrDb();
    row["max_abs_error"] = difference.maxAbsError;
    row["clipped"] = difference.clipped;
    row["flushed"] = difference.flushed;
    row["mismatched"] = difference.mismatched;
}

void printLine(std::string_view text, std::FILE* stream) {
    Progress::finish();
    fmt::print(stream, "{}\n", printable(text));
}

void printTable(const Table& table, std::string_view alignment) {
    // One long cell should not push every row's other columns off the screen.
    constexpr std::size_t widest = 100;
    std::vector<std::size_t> widths(table.columns.size());
    const auto cellsOf = [&](std::size_t line) {
        const std::span row = line == 0 ? table.columns : table.rows[line - 1];
        return row.first(std::min(row.size(), widths.size()));
    };
    for (std::size_t line = 0; line <= table.rows.size(); ++line) {
        std::ranges::transform(cellsOf(line), widths, widths.begin(), [&](const std::string& cell, std::size_t width) {
            return std::clamp(widthInTerminal(cell), width, widest);
        });
    }
    if (!table.title.empty()) {
        printLine("");
        printLine(table.title);
    }
    printEach(table.rows.size() + 1, [&](std::size_t number, std::string& text) {
        std::string line;
        for (std::size_t i = 0; const std::string& cell : cellsOf(number)) {
            const std::size_t padding = widths[i] - std::min(widths[i], widthInTerminal(cell));
            const std::size_t before = i < alignment.size() && alignment[i] == 'r' ? padding : 0;
            line.append(2 + before, ' ').append(cell).append(padding - before, ' ');
            ++i;
        }
        text.append(printable(std::string_view(line).substr(0, line.find_last_not_of(' ') + 1))).append(1, '\n');
    });
}

void printFindings(std::span<const Finding> findings) {
    for (const Finding& finding : findings) {
        printLine(fmt::format("{}: {}", nameOf(finding.severity), finding.message));
    }
}

std::string formatNumber(double value) {
    return std::isnan(value) ? "-" : fmt::format("{:.4g}", value);
}

std::string formatSqnr(const Difference& difference) {
    if (difference.noise == 0) {
        return difference.identical() ? "exact" : "-";
    }
    return fmt::format("{:.1f} dB", difference.sqnrDb());
}

} // namespace ingot::cli
