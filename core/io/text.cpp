#include "core/io/text.h"

#include "core/io/error.h"
#include "core/io/system.h"

#include <fmt/format.h>
#include <simdjson.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

namespace ingot {
namespace {

bool isDigit(char c) {
    return c >= '0' && c <= '9';
}

/// Three significant digits and a unit.
std::string scaled(std::uint64_t number, double step, std::span<const std::string_view> units) {
    auto value = static_cast<double>(number);
    std::size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < units.size(); ++unit) {
        value /= step;
    }
    const int decimals = unit == 0 ? 0 : static_cast<int>(value < 99.95) + static_cast<int>(value < 9.995);
    return fmt::format("{:.{}f}{}", value, decimals, units[unit]);
}

/// Takes the leading digits off `text`, and returns them without leading zeros.
std::string_view takeNumber(std::string_view& text) {
    std::string_view digits(text.begin(), std::ranges::find_if_not(text, isDigit));
    text.remove_prefix(digits.size());
    digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
    return digits;
}

/// Its code and its length; -1 and 1 for a byte that starts no letter.
std::pair<std::int32_t, std::size_t> firstLetter(std::string_view text) {
    std::int32_t code = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &code);
    return {code, std::max<std::ptrdiff_t>(length, 1)};
}

/// The length of the UTF-8 sequence that starts `text`, or 0 if it is invalid or should not reach a terminal.
std::size_t printableLength(std::string_view text) {
    if (text[0] >= ' ' && text[0] <= '~') {
        return 1;
    }
    const auto [code, length] = firstLetter(text);
    const bool steers = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code < 0xA0 || steers ? 0 : length;
}

std::string quoteWith(char quote, std::string_view escapedQuote, std::string_view text) {
    std::string result(1, quote);
    for (const char& c : text) {
        result += c == quote ? escapedQuote : std::string_view(&c, 1);
    }
    return result + quote;
}

/// In double quotes, which cmd reads too. PowerShell takes the typographic ones for the same.
std::string powerShellQuote(std::string_view text) {
    constexpr auto escaped = std::to_array<std::string_view>({"$", "`", "“", "”", "„"});
    std::string inner;
    for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
        const bool isEscaped = std::ranges::any_of(escaped, [&](auto sign) { return rest.starts_with(sign); });
        inner.append(isEscaped ? 1 : 0, '`').append(1, rest.front());
    }
    // A program would take the closing quote for an escaped one.
    inner.append(text.size() - (text.find_last_not_of('\\') + 1), '\\');
    return quoteWith('"', R"("")", inner);
}

} // namespace

std::string formatBytes(std::uint64_t bytes) {
    constexpr auto units = std::to_array<std::string_view>({" B", " KiB", " MiB", " GiB", " TiB", " PiB"});
    return scaled(bytes, 1024, units);
}

std::string formatCount(std::uint64_t count) {
    constexpr auto units = std::to_array<std::string_view>({"", " K", " M", " B", " T"});
    return scaled(count, 1000, units);
}

std::string countOf(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

std::string formatShape(std::span<const std::uint64_t> shape) {
    return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::string listOf(std::span<const std::string_view> names, std::size_t most) {
    const std::size_t shown = std::min(names.size(), most);
    return fmt::format("{}{}", fmt::join(names.first(shown), ", "),
                       shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

std::uint64_t parseSize(std::string_view text) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    std::string unit = lowerCase({end, text.end()});
    std::erase(unit, ' ');

    const std::size_t prefix = unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit[0]);
    if (prefix != std::string_view::npos) {
        const bool binary = unit.size() > 1 && unit[1] == 'i';
        number *= std::pow(binary ? 1024 : 1000, static_cast<double>(prefix + 1));
        unit.erase(0, binary ? 2 : 1);
    }
    if (error != std::errc() || !(unit.empty() || unit == "b") || std::isnan(number) || number < 1 || number > 1e18) {
        fail("\"{}\" is not a size; give bytes, or a number with a unit such as 5GB or 512MiB", text);
    }
    return static_cast<std::uint64_t>(std::round(number));
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    pieces.reserve(8);
    for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
        end = text.find_first_of(separators);
        pieces.push_back(text.substr(0, end));
    }
    return pieces;
}

bool isNumber(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, isDigit);
}

std::string lowerCase(std::string_view text) {
    std::string lower(text);
    std::ranges::transform(lower, lower.begin(),
                           [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; });
    return lower;
}

std::string withoutByteOrderMark(std::string text) {
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    text.erase(0, text.starts_with(mark) ? mark.size() : 0);
    return text;
}

bool naturalLess(std::string_view a, std::string_view b) {
    // Skip what they share, back to the start of any number.
    std::size_t shared = 0;
    while (shared + 8 <= std::min(a.size(), b.size()) && std::memcmp(&a[shared], &b[shared], 8) == 0) {
        shared += 8;
    }
    shared = static_cast<std::size_t>(std::ranges::mismatch(a.substr(shared), b.substr(shared)).in1 - a.begin());
    while (shared > 0 && isDigit(a[shared - 1])) {
        --shared;
    }
    std::string_view x = a.substr(shared);
    std::string_view y = b.substr(shared);
    while (!x.empty() && !y.empty()) {
        if (isDigit(x[0]) && isDigit(y[0])) {
            const std::string_view left = takeNumber(x);
            const std::string_view right = takeNumber(y);
            if (left != right) {
                return std::pair(left.size(), left) < std::pair(right.size(), right);
            }
        } else if (x[0] != y[0]) {
            return x < y;
        } else {
            x.remove_prefix(1);
            y.remove_prefix(1);
        }
    }
    return x.empty() && y.empty() ? a < b : x.empty();
}

std::string printable(std::string_view text) {
    const std::string_view plain(text.begin(), std::ranges::find_if(text, [](char c) { return c < ' ' || c > '~'; }));
    std::string result(plain);
    text.remove_prefix(plain.size());
    while (!text.empty()) {
        const std::size_t length = printableLength(text);
        if (length == 0) {
            result += text[0] == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
        }
        result += text.substr(0, length);
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return result;
}

std::size_t widthInTerminal(std::string_view text) {
    std::size_t width = 0;
    while (!text.empty()) {
        const auto [code, length] = firstLetter(text);
        width += code < 0x80 ? 1 : static_cast<std::size_t>(utf8proc_charwidth(code));
        text.remove_prefix(length);
    }
    return width;
}

bool isUtf8(std::string_view text) {
    return simdjson::validate_utf8(text);
}

std::string shellQuote(std::string_view text) {
    const bool isPosix = usualShell() == Shell::Posix;
    const std::string_view plainSigns = isPosix ? "_-./:,+@" : R"(_-./:+\)";
    const auto isPlain = [&](char c) {
        return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
               plainSigns.find(c) != std::string_view::npos;
    };
    if (!text.empty() && std::ranges::all_of(text, isPlain)) {
        return std::string(text);
    }
    return isPosix ? quoteWith('\'', R"('\'')", text) : powerShellQuote(text);
}

std::string csvField(std::string_view text) {
    const bool looksLikeFormula = text.find_first_of("=+-@\t\r") == 0;
    const std::string field = (looksLikeFormula ? "'" : "") + std::string(text);
    return field.find_first_of("\",;\t\r\n") == std::string::npos ? field : quoteWith('"', R"("")", field);
}

} // namespace ingot
