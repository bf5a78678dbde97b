#pragma once

#include <algorithm>
#include <string_view>

/// The tables keep a list as one string, with a space between its words.
namespace ingot::family {

template <typename Test>
bool anyWord(std::string_view list, const Test& test) {
    for (std::size_t start = 0; start < list.size();) {
        const std::size_t end = std::min(list.find(' ', start), list.size());
        if (test(list.substr(start, end - start))) {
            return true;
        }
        start = end + 1;
    }
    return false;
}

inline bool isListed(std::string_view word, std::string_view list) {
    return anyWord(list, [&](std::string_view listed) { return listed == word; });
}

inline bool hasAny(std::string_view text, std::string_view pieces) {
    return anyWord(pieces, [&](std::string_view piece) { return text.find(piece) != std::string_view::npos; });
}

} // namespace ingot::family
