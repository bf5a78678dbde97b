#pragma once

#include "core/io/input_file.h"

namespace ingot {

enum class SampleKind : std::uint8_t {
    Base,
    FineTuned, ///< The same, with an update of rank 16 to its attention.
};

/// Writes a small made-up language model as a model folder, replacing an earlier one. Its weights are random,
/// with the outliers and oddities of real ones.
void writeSample(const fs::path& folder, SampleKind kind = SampleKind::Base);

} // namespace ingot
