#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// "15.0 GiB"
std::string formatBytes(std::uint64_t bytes);
/// "8.03 B", for billions
std::string formatCount(std::uint64_t count);
/// "1 tensor", "1,024 tensors"
std::string countOf(std::uint64_t count, std::string_view noun);
/// "[4096, 128]"
std::string formatShape(std::span<const std::uint64_t> shape);
/// "a, b and 3 more"
std::string listOf(std::span<const std::string_view> names, std::size_t most = 5);
/// Reads "1000", "5GB" or "512MiB". Throws Error.
std::uint64_t parseSize(std::string_view text);

/// The pieces between any of the separators; at least one.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
/// Whether it is one or more digits.
bool isNumber(std::string_view text);
std::string lowerCase(std::string_view text);
/// Without the mark that Windows editors put at the start of UTF-8.
std::string withoutByteOrderMark(std::string text);
/// Orders runs of digits by their value: "layers.2" before "layers.10".
bool naturalLess(std::string_view a, std::string_view b);

/// Spells out control characters, direction overrides and invalid UTF-8, so that a name stays one line of text.
std::string printable(std::string_view text);
/// In columns, of which a Chinese letter takes two.
std::size_t widthInTerminal(std::string_view text);
bool isUtf8(std::string_view text);
/// One word of a command, for the system's usual shell.
std::string shellQuote(std::string_view text);
/// One CSV field, which no spreadsheet takes for a formula.
std::string csvField(std::string_view text);

} // namespace ingot
