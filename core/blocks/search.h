#pragma once

#include "core/blocks/strategy.h"

namespace ingot::blocks {

/// The values that are searched at a time.
inline constexpr std::size_t batchSize = 8 * largestBlock;

struct Batch {
    const float* values;
    const float* importance; ///< One for each value, or null.
    BlockScales* scales;     ///< Gets one for each block.
    std::uint8_t* codes;     ///< Gets one for each value.
};

/// Chooses the scales of each block, and then the nearest level for each value.
void search(const Grid& grid, const Strategy& strategy, const Batch& batch);

} // namespace ingot::blocks
