#include "core/analysis/compare.h"

#include "core/analysis/tally.h"
#include "core/io/scratch.h"
#include "core/kernels/reduce.h"
#include "core/model/stored_floats.h"
#include "core/model/tiling.h"
#include "core/model/values.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace ingot {
namespace {

/// The slow way, for wide types and for values that are not finite.
Difference exactDifference(const TensorPair& pair, std::uint64_t first, std::size_t count) {
    const Scratch<double> before(count);
    const Scratch<double> after(count);
    readValues(*pair.before, first, before.span());
    readValues(*pair.after, first, after.span());
    Difference result;
    for (std::size_t i = 0; i < before.size(); ++i) {
        const double a = before[i];
        const double b = after[i];
        if (std::isfinite(a) && std::isfinite(b)) {
            result.signal += a * a;
            result.noise += (b - a) * (b - a);
            result.maxAbsError = std::max(result.maxAbsError, std::abs(b - a));
            result.flushed += a != 0 && b == 0 ? 1 : 0;
        } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
            ++result.mismatched;
        }
    }
    return result;
}

/// One tile of a pair, decoded.
struct TilePair {
    TilePair(const TensorPair& pair, std::uint64_t first, std::size_t count)
        : before(*pair.before, first, count), after(*pair.after, first, count) {
        const kernels::Errors errors = kernels::errors(before.span(), after.span());
        if (std::isfinite(errors.noise) && fitsFloat(pair.before->valueType()) && fitsFloat(pair.after->valueType())) {
            difference = {.signal = errors.signal,
                          .noise = errors.noise,
                          .maxAbsError = errors.largest,
                          .flushed = errors.flushed};
        } else {
            difference = exactDifference(pair, first, count);
        }
        difference.count = count;
        difference.clipped = difference.identical() ? 0 : countClipped(*pair.after, first, before.span());
        Job::current().advance(count);
    }

    StoredFloats before;
    StoredFloats after;
    Difference difference;
};

Difference sumOf(std::span<const Difference> differences) {
    Difference total;
    for (const Difference& difference : differences) {
        total.merge(difference);
    }
    return total;
}

/// Floats are counted by their top 16 bits, which is fine to a part in 128. The slot of a NaN, which no histogram
/// shows, notes whether any value had more bits than those.
constexpr std::size_t inexactSlot = 0xFFFF;

void countTopBits(std::span<const float> values, std::uint64_t* table) {
    std::uint32_t seen = 0;
#pragma GCC unroll 8
    for (const float value : values) {
        const auto bits = std::bit_cast<std::uint32_t>(value);
        ++table[bits >> 16];
        seen |= bits;
    }
    table[inexactSlot] += seen & 0xFFFF;
}

Distribution distributionOf(std::span<const std::uint64_t> table) {
    constexpr std::uint32_t infinity = 0x7F80;
    constexpr std::uint32_t negative = 0x8000;
    const std::uint32_t rest = table[inexactSlot] != 0 ? 0xFFFF : 0;
    std::vector<Distribution::Bucket> buckets;
    const auto add = [&](std::uint32_t lowBits, std::uint32_t highBits, std::uint64_t count) {
        if (count != 0) {
            buckets.push_back({std::bit_cast<float>(lowBits), std::bit_cast<float>(highBits), count});
        }
    };
    for (std::uint32_t key = negative + infinity - 1; key > negative; --key) {
        add(key << 16 | rest, key << 16, table[key]);
    }
    add(0, 0, table[0] + table[negative]);
    for (std::uint32_t key = 1; key < infinity; ++key) {
        add(key << 16, key << 16 | rest, table[key]);
    }
    return Distribution(std::move(buckets));
}

} // namespace

double Difference::sqnrDb() const {
    return noise == 0 ? std::numeric_limits<double>::infinity() : 10 * std::log10(signal / noise);
}

void Difference::merge(const Difference& other) {
    count += other.count;
    signal += other.signal;
    noise += other.noise;
    maxAbsError = std::max(maxAbsError, other.maxAbsError);
    clipped += other.clipped;
    flushed += other.flushed;
    mismatched += other.mismatched;
}

Difference compare(const Tensor& before, const Tensor& after) {
    const auto differsInBytes = [&] {
        return before.typeLabel() != after.typeLabel() || !before.bytes.holdsSameAs(after.bytes);
    };
    if (!before.isReadable() || !after.isReadable()) {
        Job::current().advance(before.count());
        const bool isDamaged = !before.remarks().damage.empty() || !after.remarks().damage.empty();
        return {.count = before.count(), .mismatched = isDamaged || differsInBytes() ? 1U : 0U};
    }
    const Tiling tiling(before, after);
    std::vector<Difference> runs(tiling.runCount());
    parallelFor(runs.size(), [&](std::size_t run) {
        tiling.forEachTile(run, [&](std::uint64_t first, std::size_t count) {
            runs[run].merge(TilePair({&before, &after}, first, count).difference);
        });
    });
    Difference total = sumOf(runs);
    // Two large 64-bit integers may be one double.
    if (total.identical() && before.dtype == after.dtype && info(before.dtype).isInteger() &&
        info(before.dtype).bits == 64 && differsInBytes()) {
        total.mismatched = 1;
    }
    return total;
}

Preview preview(std::span<const TensorPair> pairs) {
    std::vector<Tiling> tilings;
    std::vector<std::size_t> firstRuns{0};
    std::uint64_t elements = 0;
    for (const TensorPair& pair : pairs) {
        firstRuns.push_back(firstRuns.back() + tilings.emplace_back(*pair.before, *pair.after).runCount());
        elements += pair.before->count();
    }
    Job::current().begin(elements);

    std::vector<Difference> runs(firstRuns.back());
    const Tally counts = tallyInParallel(runs.size(), 3, [&](std::size_t item, Tally& tally) {
        const auto pair = static_cast<std::size_t>(std::ranges::upper_bound(firstRuns, item) - firstRuns.begin()) - 1;
        tilings[pair].forEachTile(item - firstRuns[pair], [&](std::uint64_t first, std::size_t count) {
            const TilePair tile(pairs[pair], first, count);
            runs[item].merge(tile.difference);
            const Scratch<float> before(count);
            const Scratch<float> after(count);
            tile.before.widen(before.span());
            tile.after.widen(after.span());
            countTopBits(before.span(), tally.data());
            countTopBits(after.span(), &tally[tallyKeys]);
            std::ranges::transform(after.span(), before.span(), after.data(), std::minus());
            countTopBits(after.span(), &tally[2 * tallyKeys]);
        });
    });

    const auto table = [&](std::size_t index) {
        return distributionOf(std::span(counts).subspan(index * tallyKeys, tallyKeys));
    };
    Preview result{.before = table(0), .after = table(1), .error = table(2)};
    for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
        result.each.push_back(sumOf(std::span(runs).subspan(firstRuns[pair], tilings[pair].runCount())));
    }
    result.total = sumOf(result.each);
    return result;
}

} // namespace ingot
