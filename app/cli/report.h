#pragma once

#include "core/analysis/compare.h"
#include "core/model/checkpoint.h"

#include <nlohmann/json.hpp>

#include <functional>

namespace ingot::cli {

using Json = nlohmann::ordered_json;

/// Prints one object: `head`, and then a list under `key` whose items are made on all threads and printed in batches,
/// so that a million of them take no memory. Numbers that are not finite become null.
void printJson(const Json& head, std::string_view key = {}, std::size_t count = 0,
               const std::function<Json(std::size_t)>& item = {});

Json toJson(std::span<const Finding> findings);
/// Adds the keys of a difference to a row.
void addDifference(Json& row, const Difference& difference);

/// Prints a line of text, which may hold names from a file.
void printLine(std::string_view text, std::FILE* stream = stdout);
/// Prints aligned columns. `alignment` has an `l` or an `r` for each; the rest go left.
void printTable(const Table& table, std::string_view alignment = {});
void printFindings(std::span<const Finding> findings);

/// Four significant digits; "-" for NaN.
std::string formatNumber(double value);
/// "19.2 dB", or "exact".
std::string formatSqnr(const Difference& difference);

} // namespace ingot::cli
