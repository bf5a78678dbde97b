#pragma once

#include "core/blocks/grid.h"

#include <span>

namespace ingot::blocks {

/// Where a trial puts the ends of a range, in levels. With offsets these are the least and the greatest value. Without,
/// they are the value of the greatest magnitude, and a bound for those of the other sign.
struct Reach {
    float first;
    float second;
};

inline constexpr std::size_t mostTrials = 40;

/// What the search tries for a grid.
struct Strategy {
    std::span<const Reach> reaches;
    /// Trials after those, each at the best scale and offset so far.
    std::size_t refinements = 0;
    /// With several groups in a block: the multipliers tried for its greatest scale, and for its greatest offset.
    std::span<const Reach> multipliers;
    /// How much more the error of a value at an end of its group weighs than that of one in the middle.
    float emphasis = 0;
};

Strategy strategyFor(const Grid& grid, bool hasImportance);

} // namespace ingot::blocks
