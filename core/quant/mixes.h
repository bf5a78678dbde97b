#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ingot {

/// One of llama.cpp's named choices of a type for each weight. Its scheme, its help and its place in the window follow
/// from its row.
struct Mix {
    std::string_view name;
    std::string_view base;     ///< The type of most weights.
    std::string_view fallback; ///< What takes the place of that type where rows are not whole blocks of it.
    std::uint32_t fileType;    ///< For general.file_type.
    bool isOffered;            ///< Otherwise it is there only for whoever names it.
    std::string_view summary;
};

/// Most bits first.
std::span<const Mix> allMixes();
/// Null if there is none.
const Mix* findMix(std::string_view name);

} // namespace ingot
