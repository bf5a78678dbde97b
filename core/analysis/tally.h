#pragma once

#include "core/io/job.h"

#include <algorithm>
#include <span>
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
        for (std::size_t item = next++; item < items; item = next++) {
            Job::current().throwIfCancelled();
            // Not before there is work for it: when all threads are busy, the first worker does everything.
            tallies[worker].resize(tables * tallyKeys);
            count(item, tallies[worker]);
        }
    });
    std::ranges::partition(tallies, [](const Tally& tally) { return !tally.empty(); });
    tallies[0].resize(tables * tallyKeys);
    for (const Tally& other : std::span(tallies).subspan(1)) {
        std::ranges::transform(tallies[0], other, tallies[0].begin(), std::plus());
    }
    return std::move(tallies[0]);
}

} // namespace ingot
