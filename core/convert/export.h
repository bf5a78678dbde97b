#pragma once

#include "core/convert/converter.h"

namespace ingot {

struct Exported {
    Outcome outcome; ///< Settled.
    std::uint64_t modelSize = 0;
    std::vector<std::string> notices;
};

/// Writes the plan's result, whole or not at all, and synced to disk. Job progress counts bytes written.
/// An existing destination is replaced only if `replace` is set; a file that the source reads, never.
Exported exportCheckpoint(const Converter& converter, const Plan& plan, const fs::path& destination, bool replace);

/// A name beside the source that says what the plan does: "model-int4.safetensors".
fs::path suggestDestination(const Outcome& outcome);

} // namespace ingot
