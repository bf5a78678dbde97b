#pragma once

#include "core/convert/converter.h"

namespace ingot {

/// How the runtime is given an export.
struct LoadingHint {
    std::string advice; ///< "Load it with"; where there is no code, the whole sentence.
    std::string code;   ///< A line of Python, or a shell command.
};

LoadingHint howToLoad(const Outcome& outcome, const fs::path& destination);

} // namespace ingot
