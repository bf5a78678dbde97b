#pragma once

#include "core/convert/converter.h"

namespace ingot::ui {

/// One of an export's files, or a file or folder of the source's that it does without.
struct QuotedFile {
    std::string name;
    std::uint64_t size = 0; ///< Before any compression.
    bool isWritten = true;
    bool isOptional = false; ///< The user may change that.
    std::string remark;
};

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
    std::vector<QuotedFile> files; ///< Those that the model needs come first.
};

} // namespace ingot::ui
