#include "core/analysis/statistics.h"

#include "core/analysis/tally.h"
#include "core/io/scratch.h"
#include "core/kernels/reduce.h"
#include "core/model/stored_floats.h"
#include "core/model/tiling.h"
#include "core/model/transposed.h"
#include "core/model/values.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

using Bucket = Distribution::Bucket;
using kernels::Moments;

bool readsAsFloats(const Tensor& tensor) {
    return tensor.quantized || fitsFloat(tensor.dtype);
}

/// A summary in the making.
struct Partial {
    Moments moments;
    std::uint64_t nan = 0;
    std::uint64_t inf = 0;

    /// Returns whether the value is finite, having counted it if not.
    bool admit(double value, std::uint64_t count = 1) {
        nan += std::isnan(value) ? count : 0;
        inf += std::isinf(value) ? count : 0;
        return std::isfinite(value);
    }

    /// Moves the finite values to the front.
    template <typename T>
    std::span<T> admitted(std::span<T> values) {
        return {values.begin(), std::ranges::remove_if(values, [&](T value) { return !admit(value); }).begin()};
    }

    void add(double value, std::uint64_t count) {
        moments.merge({count, value == 0 ? count : 0, value, value, value, 0});
    }

    void addTile(const Tensor& tensor, std::uint64_t first, std::size_t count) {
        if (readsAsFloats(tensor)) {
            add(StoredFloats(tensor, first, count));
            return;
        }
        const Scratch<double> values(count);
        readValues(tensor, first, values.span());
        add(values.span());
    }

    void add(const StoredFloats& stored) {
        Moments found = kernels::moments(stored.span());
        if (!std::isfinite(found.mean)) {
            const Scratch<float> values(stored.span().size);
            stored.widen(values.span());
            const std::span finite = admitted(values.span());
            found = finite.empty() ? Moments() : kernels::moments(finite);
        }
        moments.merge(found);
    }

    /// In long doubles, whose range holds the square of any double.
    void add(std::span<double> values) {
        values = admitted(values);
        if (values.empty()) {
            return;
        }
        const auto [min, max] = std::ranges::minmax(values);
        Moments found{values.size(), static_cast<std::uint64_t>(std::ranges::count(values, 0)), min, max};
        found.mean = std::accumulate(values.begin(), values.end(), 0.0L) / static_cast<long double>(values.size());
        for (const double value : values) {
            found.squares += (value - found.mean) * (value - found.mean);
        }
        moments.merge(found);
    }

    [[nodiscard]] Summary summary() const {
        Summary result{.count = moments.count + nan + inf, .zeros = moments.zeros, .nan = nan, .inf = inf};
        if (moments.count > 0) {
            result.min = moments.min;
            result.max = moments.max;
            result.mean = static_cast<double>(moments.mean);
            result.std = static_cast<double>(std::sqrt(moments.squares / static_cast<long double>(moments.count)));
        }
        return result;
    }
};

/// Calls count(first, size, tally) for every tile.
template <typename Count>
Tally tallyTiles(const Tiling& tiling, std::size_t tables, const Count& count) {
    return tallyInParallel(tiling.runCount(), tables, [&](std::size_t run, Tally& tally) {
        tiling.forEachTile(run, [&](std::uint64_t first, std::size_t size) { count(first, size, tally); });
    });
}

std::uint64_t rankOf(double level, std::uint64_t count) {
    return static_cast<std::uint64_t>(level * static_cast<double>(count - 1));
}

/// From every distinct value with its count, in any order.
Statistics describeCounted(std::vector<Bucket> buckets) {
    Partial partial;
    std::erase_if(buckets, [&](const Bucket& bucket) { return !partial.admit(bucket.low, bucket.count); });
    std::ranges::sort(buckets, {}, &Bucket::low);
    std::vector<Bucket> distinct;
    for (const Bucket& bucket : buckets) {
        if (distinct.empty() || distinct.back().low != bucket.low) {
            distinct.push_back({bucket.low, bucket.low, 0});
        }
        distinct.back().count += bucket.count;
        partial.add(bucket.low, bucket.count);
    }
    Statistics result{partial.summary()};
    result.quantiles.fill(std::nan(""));
    std::uint64_t below = 0;
    std::size_t next = 0;
    for (const Bucket& bucket : distinct) {
        below += bucket.count;
        for (; next < quantileLevels.size() && rankOf(quantileLevels[next], partial.moments.count) < below; ++next) {
            result.quantiles[next] = bucket.low;
        }
    }
    result.distribution = Distribution(std::move(distinct));
    return result;
}

Statistics describeSmall(const Tensor& tensor) {
    std::vector<double> values(tensor.count());
    readValues(tensor, 0, values);
    std::vector<Bucket> buckets;
    std::ranges::transform(values, std::back_inserter(buckets), [](double value) { return Bucket{value, value, 1}; });
    Job::current().advance(values.size());
    return describeCounted(std::move(buckets));
}

/// Counting bit patterns gives everything in one pass, with no arithmetic on the values.
template <typename Pattern>
Statistics describeByPatterns(const Tensor& tensor) {
    const Tally counts = tallyTiles(Tiling(tensor), 1, [&](std::uint64_t first, std::size_t count, Tally& tally) {
        const Scratch<Pattern> patterns(count);
        tensor.bytes.read(first * sizeof(Pattern), patterns.bytes());
        std::uint64_t* table = tally.data();
#pragma GCC unroll 8
        for (const Pattern pattern : patterns.span()) {
            ++table[pattern];
        }
        Job::current().advance(patterns.size());
    });
    std::vector<Bucket> buckets;
    for (std::uint32_t pattern = 0; pattern < counts.size(); ++pattern) {
        if (counts[pattern] != 0) {
            const double value = valueOfBits(tensor.dtype, pattern);
            buckets.push_back({value, value, counts[pattern]});
        }
    }
    return describeCounted(std::move(buckets));
}

/// Finds quantiles by radix selection, over integer keys that order as the values do.
template <typename T>
class Selector {
public:
    Selector(const Tensor& tensor, const Summary& summary) : tensor_(tensor), tiling_(tensor), result_{summary} {}

    Statistics run() && {
        const Summary& summary = result_.summary;
        const Window whole(keyOf(static_cast<T>(summary.min == 0 ? -0.0 : summary.min)),
                           keyOf(static_cast<T>(summary.max == 0 ? 0.0 : summary.max)));
        const Tally counts = countKeys(1, [&](Key key, std::span<std::uint64_t> table) { whole.count(key, table); });
        std::vector<Bucket> buckets;
        for (std::size_t slot = 0; slot < tallyKeys; ++slot) {
            if (counts[slot] != 0) {
                buckets.push_back({valueOf(whole.part(slot).low), valueOf(whole.part(slot).high), counts[slot]});
            }
        }
        result_.distribution = Distribution(std::move(buckets));

        std::vector<Search> searches;
        std::vector<std::uint8_t> isWanted(tallyKeys);
        for (const double level : quantileLevels) {
            searches.push_back({whole, rankOf(level, summary.finite())});
            isWanted[searches.back().narrow(counts)] = 1;
        }
        while (std::ranges::any_of(searches,
                                   [](const Search& search) { return search.window.low != search.window.high; })) {
            const Tally finer = countKeys(searches.size(), [&](Key key, std::span<std::uint64_t> tables) {
                for (std::size_t i = 0; isWanted[whole.slotOf(key) % tallyKeys] != 0 && i < searches.size(); ++i) {
                    searches[i].window.count(key, tables.subspan(i * tallyKeys));
                }
            });
            for (std::size_t i = 0; i < searches.size(); ++i) {
                searches[i].narrow(std::span(finer).subspan(i * tallyKeys, tallyKeys));
            }
        }
        std::ranges::transform(searches, result_.quantiles.begin(),
                               [](const Search& search) { return valueOf(search.window.low); });
        return std::move(result_);
    }

private:
    using Key = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    static constexpr Key topBit = Key{1} << (sizeof(Key) * 8 - 1);

    static Key keyOf(T value) {
        const auto bits = std::bit_cast<Key>(value);
        return bits ^ (static_cast<Key>(static_cast<std::make_signed_t<Key>>(bits) >> (sizeof(Key) * 8 - 1)) | topBit);
    }
    static double valueOf(Key key) { return std::bit_cast<T>((key & topBit) != 0 ? key ^ topBit : ~key); }

    /// A range of keys, cut into at most tallyKeys equal slots.
    struct Window {
        Window(Key first, Key last)
            : low(first), high(last), shift(std::max(0, static_cast<int>(std::bit_width(last - first)) - 16)) {}

        [[nodiscard]] Key slotOf(Key key) const { return (key - low) >> shift; }
        void count(Key key, std::span<std::uint64_t> table) const {
            if (key - low <= high - low) {
                ++table[slotOf(key)];
            }
        }
        [[nodiscard]] Window part(std::size_t slot) const {
            const Key first = low + (static_cast<Key>(slot) << shift);
            return {first, first + std::min<Key>(high - first, (Key{1} << shift) - 1)};
        }

        Key low;
        Key high;
        int shift;
    };

    struct Search {
        Window window;
        std::uint64_t rank; ///< Within the window.

        /// Moves into the slot that holds the rank, and returns it.
        std::size_t narrow(std::span<const std::uint64_t> counts) {
            std::size_t slot = 0;
            for (; slot < window.slotOf(window.high) && rank >= counts[slot]; ++slot) {
                rank -= counts[slot];
            }
            window = window.part(slot);
            return slot;
        }
    };

    template <typename Count>
    [[nodiscard]] Tally countKeys(std::size_t tables, const Count& count) const {
        return tallyTiles(tiling_, tables, [&](std::uint64_t first, std::size_t size, Tally& tally) {
            const Scratch<T> values(size);
            readValues(tensor_, first, values.span());
            const std::span table(tally);
            for (const T value : values.span()) {
                count(keyOf(value), table);
            }
        });
    }

    const Tensor& tensor_;
    Tiling tiling_;
    Statistics result_;
};

} // namespace

Summary summarize(const Tensor& tensor) {
    if (isTransposed(tensor)) {
        return summarize(inStoredOrder(tensor));
    }
    const Tiling tiling(tensor);
    std::vector<Partial> partials(tiling.runCount());
    parallelFor(partials.size(), [&](std::size_t run) {
        tiling.forEachTile(run, [&](std::uint64_t first, std::size_t count) {
            partials[run].addTile(tensor, first, count);
            Job::current().advance(count);
        });
    });
    Partial whole;
    for (const Partial& partial : partials) {
        whole.moments.merge(partial.moments);
        whole.nan += partial.nan;
        whole.inf += partial.inf;
    }
    return whole.summary();
}

Statistics describe(const Tensor& tensor) {
    if (isTransposed(tensor)) {
        return describe(inStoredOrder(tensor));
    }
    requireReadable(tensor);
    if (tensor.count() <= 4096) {
        return describeSmall(tensor);
    }
    if (const int bits = tensor.quantized ? 0 : info(tensor.dtype).bits; bits == 8 || bits == 16) {
        return bits == 8 ? describeByPatterns<std::uint8_t>(tensor) : describeByPatterns<std::uint16_t>(tensor);
    }
    const Summary summary = summarize(tensor);
    if (summary.finite() == 0) {
        Statistics result{summary};
        result.quantiles.fill(std::nan(""));
        return result;
    }
    return readsAsFloats(tensor) ? Selector<float>(tensor, summary).run() : Selector<double>(tensor, summary).run();
}

} // namespace ingot
