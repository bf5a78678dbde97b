#pragma once

#include "core/io/bytes.h"
#include "core/io/job.h"

namespace ingot {

/// The text that append(index, text) makes of so many items, on all threads, in parts that follow one another.
template <typename Append>
std::vector<std::string> textInParts(std::size_t count, const Append& append) {
    constexpr std::size_t itemsInAPart = 512;
    std::vector<std::string> parts(divideUp(count, itemsInAPart));
    parallelFor(parts.size(), [&](std::size_t part) {
        std::string text;
        for (std::size_t i = part * itemsInAPart; i < std::min(count, (part + 1) * itemsInAPart); ++i) {
            append(i, text);
        }
        parts[part] = text; // A copy has no room to spare.
    });
    return parts;
}

} // namespace ingot
