#pragma once

#include "core/blocks/grid.h"

#include <span>

namespace ingot::blocks {

/// Where a trial puts the ends of a range, in levels. With offsets these are the least and the greatest value. Without,
/// `first` is for the peak, and `second` bounds the magnitude of the other end.
struct Reach {
    float first;
    float second = 256;
};

inline constexpr std::size_t mostTrials = 33;

/// What the search tries for a grid.
struct Strategy {
    std::span<const Reach> reaches;
    /// Trials after those, each at the best scale and offset so far.
    std::size_t refinements = 0;
    /// With several groups in a block: the multipliers tried for its greatest scale, and for its greatest offset.
    std::span<const Reach> multipliers;
    /// Whether the error of a value at an end of its group counts twice that of one in the middle.
    bool favorsEnds = false;
};

/// `isMeasured` says that the importance comes from running the model.
Strategy strategyFor(const Grid& grid, bool isMeasured);

} // namespace ingot::blocks
