#pragma once

#include "app/cli/report.h"
#include "core/run/compare_outputs.h"

namespace ingot::cli {

Json toJson(const OutputComparison& outputs);
void printOutputs(const OutputComparison& outputs);

} // namespace ingot::cli
