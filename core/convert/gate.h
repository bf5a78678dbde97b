#pragma once

#include "core/convert/destination.h"
#include "core/formats/writer.h"

namespace ingot {

struct Clearance {
    fs::path place;              ///< Absolute. A link to a folder is followed; a link to a file is itself replaced.
    std::vector<fs::path> stale; ///< An earlier output's files that must go, named like the new ones.
    bool replaces = false;       ///< Something is there, other than an empty folder.
};

/// The one check that everything Ingot writes passes, before the work and again as it is put in place.
/// Throws Error if the output would replace something unasked, or replace or shadow what any other model reads.
Clearance requireClearance(const Output& output, const Destination& destination);
/// The same for one file.
Clearance requireClearance(const Destination& destination);

} // namespace ingot
