#pragma once

#include "core/blocks/grid.h"

#include <span>

namespace ingot::blocks {

/// Some whole blocks, which may start anywhere in a row and run on into the next rows.
struct Batch {
    std::span<const float> values;
    std::span<const float> importance; ///< For each column of a row, or empty.
    std::size_t firstColumn;
    BlockScales* scales; ///< Gets one for each block.
    std::uint8_t* codes; ///< Gets one for each value.
};

/// Chooses the scales of each block, and then the nearest level for each value.
void search(const Grid& grid, const Batch& batch);

} // namespace ingot::blocks
