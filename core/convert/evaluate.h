#pragma once

#include "core/convert/converter.h"
#include "core/run/compare_outputs.h"

namespace ingot {

/// Runs the model before and after the plan's conversions, with any adapters merged into both. The outcome must be a
/// checked one. Throws Error.
OutputComparison evaluate(const Converter& converter, const Outcome& outcome, std::string_view text);

} // namespace ingot
