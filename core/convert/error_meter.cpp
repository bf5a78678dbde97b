#include "core/convert/error_meter.h"

#include "core/convert/export_size.h"
#include "core/convert/prepare.h"
#include "core/convert/recipe.h"
#include "core/convert/samples.h"
#include "core/convert/tensor_maker.h"
#include "core/io/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <numeric>

namespace ingot {
namespace {

/// A Difference in half the room, since one is kept for each tensor and scheme.
struct Entry {
    /// In place of the signal.
    static constexpr double unknown = -1;
    static constexpr double claimed = -2;

    double signal = unknown;
    double noise = 0;
    float maxAbsError = 0;
    std::uint32_t clipped = 0;
    std::uint32_t flushed = 0;
    std::uint32_t mismatched = 0;

    static Entry of(const Difference& error) {
        const auto capped = [](std::uint64_t count) {
            return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, UINT32_MAX));
        };
        return {error.signal,          error.noise,           static_cast<float>(error.maxAbsError),
                capped(error.clipped), capped(error.flushed), capped(error.mismatched)};
    }

    [[nodiscard]] bool isKnown() const { return signal != unknown && signal != claimed; }
    [[nodiscard]] Difference difference(std::uint64_t count) const {
        return {count, signal, noise, maxAbsError, 0, clipped, flushed, mismatched};
    }
};

/// The entries of all tensors for one way of storing them.
using Column = std::vector<Entry>;

std::vector<std::size_t> indexesBelow(std::size_t count) {
    std::vector<std::size_t> indexes(count);
    std::iota(indexes.begin(), indexes.end(), 0);
    return indexes;
}

bool sharesScale(const Decision& decision) {
    return decision.action == Decision::Action::Quantize && decision.scheme->family->scaleRule == ScaleRule::TwoLevel;
}

/// Names the ways in which a conversion stores its tensors. A tensor has the same values under the same key.
class Keys {
public:
    explicit Keys(const Conversion& conversion) : conversion_(conversion) {
        // A tuned weight follows from all the conversions before it.
        Plan plan = conversion.tuned ? conversion.plan : preparationOf(conversion.plan);
        plan.target = conversion.target().name();
        preparation_ = std::hash<std::string>()(toRecipe(plan));
        if (std::ranges::none_of(conversion.decisions, sharesScale)) {
            return;
        }
        // A tensor-wide scale follows from all the weights of a fused group that have one.
        for (const std::vector<std::size_t>& group : conversion.target().fusedGroups(*conversion.source)) {
            std::string missing;
            for (const std::size_t i : group) {
                missing += sharesScale(conversion.decisions[i]) ? "" : fmt::format(" {}", &i - group.data());
            }
            // A group may be all of a model's experts, so its members cannot each hold the list.
            const std::size_t digest = std::hash<std::string>()(missing);
            for (const std::size_t i : missing.empty() ? std::span<const std::size_t>() : group) {
                missingSharers_[i] = digest;
            }
        }
    }

    [[nodiscard]] std::string of(std::size_t index, const Tensor& after) const {
        const Decision& decision = conversion_.decisions[index];
        const std::optional<Fit> fit = decision.fit == Fit::Tuned ? Fit::Search : decision.fit;
        const auto missing = sharesScale(decision) ? missingSharers_.find(index) : missingSharers_.end();
        return fmt::format("{} {} {} {} {} {} {} {}", preparation_, conversion_.isConverted(index), after.typeLabel(),
                           nameOf(after.valueType()), after.quantized ? after.quantized->layout : "",
                           fit && after.quantized ? nameOf(*fit) : "", decision.clamp,
                           missing == missingSharers_.end() ? 0 : missing->second);
    }

private:
    const Conversion& conversion_;
    std::size_t preparation_ = 0;
    std::map<std::size_t, std::size_t> missingSharers_;
};

/// Gives tensors of one shape and scheme the error of the nearest one that was sampled.
void extrapolate(std::span<const std::size_t> kind, const std::map<std::size_t, Difference>& sampled,
                 std::span<const std::size_t> indexes, std::span<Reading> readings) {
    const auto isSampled = [&](std::size_t at) { return sampled.contains(indexes[at]); };
    const Difference* nearest = &sampled.at(indexes[*std::ranges::find_if(kind, isSampled)]);
    for (const std::size_t at : kind) {
        nearest = isSampled(at) ? &sampled.at(indexes[at]) : nearest;
        Difference& error = readings[at].error;
        const double scale = static_cast<double>(error.count) / static_cast<double>(nearest->count);
        error.signal = nearest->signal * scale;
        error.noise = nearest->noise * scale;
        readings[at].isEstimate = true;
    }
}

} // namespace

struct ErrorMeter::State {
    /// Some tensors of a conversion, with their sizes.
    struct Lookup {
        std::vector<Reading> readings;
        std::vector<Column*> columns; ///< Null for one that has no error to measure.
    };

    Lookup lookUp(const Conversion& conversion, const TensorMaker& maker, std::span<const std::size_t> indexes,
                  std::uint64_t mostValues = UINT64_MAX) {
        const Keys keys(conversion);
        Lookup found{std::vector<Reading>(indexes.size()), std::vector<Column*>(indexes.size())};
        parallelFor(indexes.size(), [&](std::size_t at) {
            const std::size_t i = indexes[at];
            if (conversion.decisions[i].action == Decision::Action::Drop) {
                return;
            }
            const Tensor after = maker.make(i);
            found.readings[at] = {.bytes = after.storedSize(), .entries = static_cast<std::uint32_t>(entriesOf(after))};
            if (conversion.isChanged(i) && after.count() > 0) {
                found.readings[at].error.count = after.count();
                const std::string key = keys.of(i, after) + (after.count() > mostValues ? " in part" : "");
                const std::scoped_lock lock(mutex);
                found.columns[at] = &columns.try_emplace(key, conversion.decisions.size()).first->second;
            }
        });
        return found;
    }

    /// Claims the entry if it is unknown. Returns it as it was.
    Entry claim(Entry& entry) {
        const std::scoped_lock lock(mutex);
        const Entry was = entry;
        entry.signal = was.signal == Entry::unknown ? Entry::claimed : was.signal;
        return was;
    }

    void store(Entry& entry, const Entry& value) {
        const std::scoped_lock lock(mutex);
        entry = value;
        measurements += value.isKnown() ? 1 : 0;
        stored.notify_all();
    }

    /// Nothing if another thread is at it. To wait for that on a worker could be to wait for oneself.
    std::optional<Entry> fill(Entry& entry, const std::function<Difference()>& measure) {
        const Entry was = claim(entry);
        if (was.signal != Entry::unknown) {
            return was.isKnown() ? std::optional(was) : std::nullopt;
        }
        try {
            const Entry measured = Entry::of(measure());
            store(entry, measured);
            return measured;
        } catch (...) {
            store(entry, {});
            throw;
        }
    }

    std::mutex mutex;
    std::condition_variable stored;
    std::map<std::string, Column> columns;
    std::uint64_t measurements = 0;
    std::vector<const Entry*> lastPreviewed;
    Preview lastPreview;
};

ErrorMeter::ErrorMeter() : state_(std::make_shared<State>()) {}

std::vector<Reading> ErrorMeter::measure(const Conversion& conversion, std::span<const std::size_t> indexes,
                                         const Report& report) {
    return measureUpTo(UINT64_MAX, conversion, indexes, report);
}

std::vector<Reading> ErrorMeter::gauge(const Conversion& conversion, std::span<const std::size_t> indexes) {
    return measureUpTo(std::uint64_t{1} << 20, conversion, indexes, {});
}

std::vector<Reading> ErrorMeter::measureUpTo(std::uint64_t mostValues, const Conversion& conversion,
                                             std::span<const std::size_t> indexes, const Report& report) {
    const TensorMaker maker(conversion);
    State::Lookup found = state_->lookUp(conversion, maker, indexes, mostValues);
    std::vector<std::size_t> open = indexesBelow(indexes.size());
    Job::current().begin(0);
    for (const Reading& reading : found.readings) {
        Job::current().extend(reading.error.count);
    }
    for (bool isFirst = true;; isFirst = false) {
        std::erase_if(open, [&](std::size_t at) { return found.columns[at] == nullptr; });
        if (open.empty()) {
            return std::move(found.readings);
        }
        if (!isFirst) {
            std::unique_lock lock(state_->mutex);
            state_->stored.wait_for(lock, std::chrono::milliseconds(20));
        }
        parallelFor(open.size(), [&](std::size_t place) {
            const std::size_t at = open[place];
            const std::size_t i = indexes[at];
            Difference& error = found.readings[at].error;
            bool wasKnown = true;
            const std::optional<Entry> entry = state_->fill((*found.columns[at])[i], [&] {
                wasKnown = false;
                return compare(conversion.before(i), maker.make(i), mostValues);
            });
            if (entry) {
                Job::current().advance(wasKnown ? error.count : 0);
                error = entry->difference(error.count);
                found.columns[at] = nullptr;
                if (report) {
                    report(i, error);
                }
            }
        });
    }
}

std::vector<Reading> ErrorMeter::estimate(const Conversion& conversion, std::span<const std::size_t> indexes,
                                          std::size_t samples) {
    State::Lookup found = state_->lookUp(conversion, TensorMaker(conversion), indexes);
    std::map<std::pair<const Column*, Shape>, std::vector<std::size_t>> kinds;
    double unknownValues = 0;
    for (std::size_t at = 0; at < indexes.size(); ++at) {
        const Column* column = found.columns[at];
        Difference& error = found.readings[at].error;
        if (const std::scoped_lock lock(state_->mutex); column != nullptr && (*column)[indexes[at]].isKnown()) {
            error = (*column)[indexes[at]].difference(error.count);
        } else if (column != nullptr) {
            kinds[{column, conversion.before(indexes[at]).shape}].push_back(at);
            unknownValues += static_cast<double>(error.count);
        }
    }
    if (kinds.empty()) {
        return std::move(found.readings);
    }
    std::vector<std::size_t> picked;
    for (const auto& [key, kind] : kinds) {
        const double share =
            static_cast<double>(found.readings[kind.front()].error.count * kind.size()) / unknownValues;
        const std::size_t count =
            std::clamp<std::size_t>(static_cast<std::size_t>(share * static_cast<double>(samples)), 1, kind.size());
        for (std::size_t pick = 0; pick < count; ++pick) {
            picked.push_back(indexes[kind[(2 * pick + 1) * kind.size() / (2 * count)]]);
        }
    }
    const std::vector<Sample> pieces = samplesOf(conversion, picked);
    std::map<std::size_t, Difference> sampled;
    for (const std::size_t i : picked) {
        sampled[i] = {};
    }
    parallelFor(picked.size(),
                [&](std::size_t at) { sampled.at(picked[at]) = compare(pieces[at].before, pieces[at].after); });
    for (const auto& [key, kind] : kinds) {
        extrapolate(kind, sampled, indexes, found.readings);
    }
    return std::move(found.readings);
}

std::vector<Reading> ErrorMeter::measureAll(const Conversion& conversion, const Report& report) {
    return measure(conversion, indexesBelow(conversion.decisions.size()), report);
}

std::vector<Reading> ErrorMeter::estimateAll(const Conversion& conversion, std::size_t samples) {
    return estimate(conversion, indexesBelow(conversion.decisions.size()), samples);
}

Preview ErrorMeter::preview(const Conversion& conversion, std::span<const std::size_t> indexes) {
    const TensorMaker maker(conversion);
    const State::Lookup found = state_->lookUp(conversion, maker, indexes);
    std::vector<const Entry*> entries;
    entries.reserve(indexes.size());
    for (std::size_t at = 0; at < indexes.size(); ++at) {
        entries.push_back(found.columns[at] ? &(*found.columns[at])[indexes[at]] : nullptr);
    }
    if (const std::scoped_lock lock(state_->mutex); entries == state_->lastPreviewed) {
        return state_->lastPreview;
    }
    std::vector<Tensor> afters;
    std::vector<TensorPair> pairs;
    afters.reserve(indexes.size());
    for (const std::size_t i : indexes) {
        pairs.push_back({&conversion.before(i), &afters.emplace_back(maker.make(i))});
    }
    Preview measured = ingot::preview(pairs);
    for (std::size_t at = 0; at < indexes.size(); ++at) {
        if (found.columns[at]) {
            state_->fill((*found.columns[at])[indexes[at]], [&] { return measured.each[at]; });
        }
    }
    const std::scoped_lock lock(state_->mutex);
    state_->lastPreviewed = std::move(entries);
    state_->lastPreview = measured;
    return measured;
}

std::uint64_t ErrorMeter::measurements() const {
    const std::scoped_lock lock(state_->mutex);
    return state_->measurements;
}

std::vector<std::size_t> roundsOfSamples(std::uint64_t values) {
    // A round is worth its time if the measurement would take many times as long.
    std::vector<std::size_t> rounds{48, 1024};
    std::erase_if(rounds, [&](std::size_t samples) { return 8 * samples * sampleSize > values; });
    return rounds;
}

} // namespace ingot
