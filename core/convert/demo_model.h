#pragma once

#include "core/io/input_file.h"

namespace ingot {

enum class DemoModel : std::uint8_t {
    Base,
    FineTuned, ///< The same, with an update of rank 16 to its attention.
};

/// Writes the window's sample, a small made-up language model, as a model folder that replaces an earlier one. Its
/// weights are random, with the outliers and oddities of real ones.
void writeDemoModel(const fs::path& folder, DemoModel kind = DemoModel::Base);

} // namespace ingot
