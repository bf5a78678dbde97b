#pragma once

#include "core/blocks/grid.h"

#include <span>

namespace ingot::blocks {

/// values[i] = scales[group] * levels[i], plus offsets[group] if the grid has them. If it has a table, `levels` holds
/// codes, and they are replaced.
void expand(const Grid& grid, std::int8_t* levels, const float* scales, const float* offsets, std::span<float> values);

} // namespace ingot::blocks
