#pragma once

#include "core/io/input_file.h"

namespace ingot {

/// Writes a small made-up language model as a model folder, replacing an earlier one. Its weights are random,
/// with the outliers and oddities of real ones.
void writeSample(const fs::path& folder);

} // namespace ingot
