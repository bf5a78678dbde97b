#include "core/io/text.h"

#include "core/io/error.h"

#include <fmt/format.h>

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

/// The length of the UTF-8 sequence that starts `text`, or 0 if it is invalid or should not reach a terminal.
std::size_t printableLength(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length == 0) {
        return lead >= 0x20 && lead != 0x7F ? 1 : 0;
    }
    if (length == 1 || length > 4 || length > text.size()) {
        return 0;
    }
    std::uint32_t code = lead & (0x7FU >> length);
    for (const char c : text.substr(1, length - 1)) {
        if ((c & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | static_cast<std::uint32_t>(c & 0x3F);
    }
    constexpr std::array<std::uint32_t, 5> least{0, 0, 0xA0, 0x800, 0x10000};
    const bool invalid = code < least[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF);
    const bool steers = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return invalid || steers ? 0 : length;
}

std::string quoteWith(char quote, std::string_view escapedQuote, std::string_view text) {
    std::string result(1, quote);
    for (const char& c : text) {
        result += c == quote ? escapedQuote : std::string_view(&c, 1);
    }
    return result + quote;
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

std::string shellQuote(std::string_view text) {
    const auto isPlain = [](char c) {
        return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
               std::string_view("_-./:,+@").find(c) != std::string_view::npos;
    };
    return !text.empty() && std::ranges::all_of(text, isPlain) ? std::string(text) : quoteWith('\'', R"('\'')", text);
}

std::string csvField(std::string_view text) {
    const bool looksLikeFormula = text.find_first_of("=+-@\t\r") == 0;
    const std::string field = (looksLikeFormula ? "'" : "") + std::string(text);
    return field.find_first_of("\",;\t\r\n") == std::string::npos ? field : quoteWith('"', R"("")", field);
}

} // namespace ingot
