#include "core/analysis/distribution.h"

#include <algorithm>

namespace ingot {

std::vector<double> Distribution::histogram(double low, double high, std::size_t bins) const {
    std::vector<double> counts(bins);
    if (bins == 0) {
        return counts;
    }
    // Halves, so that the width of the widest range of doubles is finite.
    const double width = high / 2 - low / 2;
    const auto place = [&](double value) {
        return width > 0 ? (value / 2 - low / 2) / width * static_cast<double>(bins) : static_cast<double>(bins) / 2;
    };
    const auto binOf = [&](double value) {
        return std::min(static_cast<std::size_t>(place(std::clamp(value, low, std::max(low, high)))), bins - 1);
    };
    for (auto bucket = std::ranges::lower_bound(buckets_, low, {}, &Bucket::high);
         bucket != buckets_.end() && bucket->low <= high; ++bucket) {
        const double from = place(bucket->low);
        const double to = place(bucket->high);
        for (std::size_t bin = binOf(bucket->low); bin <= binOf(bucket->high); ++bin) {
            const auto edge = static_cast<double>(bin);
            const double share = to > from ? (std::min(to, edge + 1) - std::max(from, edge)) / (to - from) : 1;
            counts[bin] += share * static_cast<double>(bucket->count);
        }
    }
    return counts;
}

double Distribution::near(double fraction) const {
    double total = 0;
    for (const Bucket& bucket : buckets_) {
        total += static_cast<double>(bucket.count);
    }
    double below = 0;
    for (const Bucket& bucket : buckets_) {
        below += static_cast<double>(bucket.count);
        if (below > fraction * total) {
            return fraction < 0.5 ? bucket.low : bucket.high;
        }
    }
    return high();
}

} // namespace ingot
