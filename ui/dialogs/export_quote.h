#pragma once

#include "core/convert/converter.h"

namespace ingot::ui {

/// What an export to one destination would write. Made on a worker thread.
struct ExportQuote {
    /// With no destination, it suggests one. Throws Error if the export would be refused.
    ExportQuote(const Outcome& outcome, const fs::path& wanted);

    fs::path destination;
    bool isExact;
    bool changesNothing;
    bool replaces = false;
    std::string obstacle; ///< Why it may not be written there.
    std::string headline;
    std::string details;
    std::string memory;
    std::vector<std::string> notices;
    std::vector<std::pair<std::string, std::uint64_t>> files; ///< With their sizes before any compression.
};

} // namespace ingot::ui
