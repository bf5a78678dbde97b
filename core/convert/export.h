#pragma once

#include "core/convert/converter.h"

namespace ingot {

struct Exported {
    Outcome outcome;             ///< Checked.
    std::uint64_t modelSize = 0; ///< Of all its files, on disk.
    std::vector<std::string> notices;
    std::uint64_t companionSize = 0;
};

/// The outcome's files, under names that say how they are compressed. Throws Error if the export must be refused.
Output layOutExport(const Outcome& outcome, const fs::path& destination);

/// Writes the plan's result, whole or not at all, and synced to disk. Job progress counts bytes written.
/// It is compressed as the destination's extension says: a file, with its data files, or a folder's weights.
/// An existing destination is replaced only if `replace` is set; a file that the source reads, never.
Exported exportCheckpoint(const Converter& converter, const Plan& plan, const fs::path& destination, bool replace);

/// The size of such an export: exact without compression, else judged from a few MiB of samples.
/// Throws Error if the export must be refused.
std::uint64_t estimateExportSize(const Outcome& outcome, const fs::path& destination);

/// A name beside the source that says what the plan does: "model-int4.safetensors".
fs::path suggestDestination(const Outcome& outcome);

} // namespace ingot
