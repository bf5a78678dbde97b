#pragma once

#include "core/blocks/grid.h"

#include <span>

namespace ingot::blocks {

/// values[i] = scales[group] * levels[i], plus offsets[group] if the grid has them.
void expand(const Grid& grid, const std::int8_t* levels, const float* scales, const float* offsets,
            std::span<float> values);

} // namespace ingot::blocks
