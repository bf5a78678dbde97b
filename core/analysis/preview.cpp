#include "core/analysis/preview.h"

#include "core/analysis/tally.h"
#include "core/kernels/peaks.h"
#include "core/model/tiling.h"

#include <bit>

namespace ingot {
namespace {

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
            const TilePair tile(*pairs[pair].before, *pairs[pair].after, first, count);
            runs[item].merge(tile.difference);
            const Scratch<float> before(count);
            const Scratch<float> after(count);
            tile.before.widen(before.span());
            tile.after.widen(after.span());
            countTopBits(before.span(), tally.data());
            countTopBits(after.span(), &tally[tallyKeys]);
            kernels::turnIntoErrors(before.span(), after.span());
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
