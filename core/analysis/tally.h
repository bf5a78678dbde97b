#pragma once

#include "core/io/job.h"

#include <algorithm>
#include <vector>

namespace ingot {

/// Tables of counts for 16-bit keys, end to end.
using Tally = std::vector<std::uint64_t>;

inline constexpr std::size_t tallyKeys = std::size_t{1} << 16;

/// Calls count(item, tally) for every item, with a tally for each worker, and returns their sum.
template <typename Count>
Tally tallyInParallel(std::size_t items, std::size_t tables, const Count& count) {
    std::vector<Tally> tallies(std::clamp<std::size_t>(items, 1, threadCount()));
    std::atomic<std::size_t> next = 0;
    parallelFor(tallies.size(), [&](std::size_t worker) {
        tallies[worker].resize(tables * tallyKeys);
        for (std::size_t item = next++; item < items; item = next++) {
            Job::current().throwIfCancelled();
            count(item, tallies[worker]);
        }
    });
    for (std::size_t worker = 1; worker < tallies.size(); ++worker) {
        std::ranges::transform(tallies[0], tallies[worker], tallies[0].begin(), std::plus());
    }
    return std::move(tallies[0]);
}

} // namespace ingot
