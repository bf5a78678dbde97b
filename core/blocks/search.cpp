#include "core/blocks/search.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/blocks/search.cpp"
#include <hwy/foreach_target.h>

#include "core/blocks/trials-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::blocks::HWY_NAMESPACE {
namespace {

/// Some of a batch, turned so that each vector holds one value of every lane.
struct Tile {
    const Floats* values;
    const Floats* importance; ///< Null if there is none.
    BlockScales* scales;
    std::size_t blocksPerLane;
    std::uint8_t* codes;

    /// Stores a field of one block in each lane.
    HWY_INLINE void storeField(std::size_t block, std::uint16_t BlockScales::* field, Ints bits) const {
        scatter(bits, scales + block, blocksPerLane,
                [=](BlockScales& to, int value) { to.*field = static_cast<std::uint16_t>(value); });
    }

    HWY_INLINE void storeMultipliers(std::size_t group, BlockScales::Multipliers BlockScales::* field,
                                     Ints multipliers) const {
        scatter(multipliers, scales, 1,
                [=](BlockScales& to, int value) { (to.*field)[group] = static_cast<std::uint8_t>(value); });
    }

    /// Stores code(value) for some of each lane's values.
    template <typename Code>
    HWY_INLINE void storeCodes(std::size_t first, std::size_t count, const Code& code) const {
        const auto word = [&](const Floats* four) HWY_ATTR {
            return hn::Or(hn::Or(code(four[0]), hn::ShiftLeft<8>(code(four[1]))),
                          hn::Or(hn::ShiftLeft<16>(code(four[2])), hn::ShiftLeft<24>(code(four[3]))));
        };
        for (std::size_t i = first; i < first + count; i += 16) {
            storeWords({word(values + i), word(values + i + 4), word(values + i + 8), word(values + i + 12)},
                       codes + i);
        }
    }
};

template <typename Use>
HWY_INLINE void forEachTile(const Batch& batch, std::size_t blockSize, const Use& use) {
    Buffer<Floats, laneSize> values;
    Buffer<Floats, laneSize> importance;
    for (std::size_t first = 0; first < batchSize; first += lanes * laneSize) {
        loadLanes(batch.values + first, values.elements.data());
        if (batch.importance) {
            loadLanes(batch.importance + first, importance.elements.data());
        }
        use(Tile{values.elements.data(), batch.importance ? importance.elements.data() : nullptr,
                 batch.scales + first / blockSize, laneSize / blockSize, batch.codes + first});
    }
}

/// Searches the types whose scales are f16. With `IsShared`, a lane's groups are one block; otherwise each is a block.
template <typename Levels, std::size_t GroupSize, bool HasOffsets, bool IsShared>
class BlockSearch {
public:
    BlockSearch(const Grid& grid, const Strategy& strategy, const Levels& levels)
        : strategy_(strategy), levels_(levels), multipliers_(std::max(grid.multiplierBits, 1), !HasOffsets) {}

    /// Each step goes through all groups before the next, so that the CPU can overlap their divisions.
    HWY_FLATTEN void run(const Batch& batch) {
        forEachTile(batch, IsShared ? laneSize : GroupSize, [this](const Tile& tile) HWY_ATTR {
            for (std::size_t g = 0; g < groups; ++g) {
                trials_[g].measure(tile.values + g * GroupSize);
            }
            for (std::size_t g = 0; g < groups; ++g) {
                tryGroup(tile, g);
            }
            for (std::size_t i = 0; i < strategy_.refinements * groups; ++i) {
                trials_[i % groups].refine(levels_);
            }
            for (std::size_t g = 0; g < groups; ++g) {
                fits_[g] = trials_[g].best(levels_);
            }
            if constexpr (IsShared) {
                storeMultiples(tile, chooseUnits());
            } else {
                storeScales(tile);
            }
            storeCodes(tile);
        });
    }

private:
    static constexpr float leastHalf = 0x1p-24F;
    static constexpr std::size_t groups = laneSize / GroupSize;

    void tryGroup(const Tile& tile, std::size_t g) {
        const Levels levels = levels_;
        const std::size_t first = g * GroupSize;
        auto& trials = trials_[g];
        trials.start(levels, tile.values + first, tile.importance ? tile.importance + first : nullptr,
                     strategy_.favorsEnds);
        trials.tryReaches(levels, strategy_.reaches);
        if (!IsShared && !HasOffsets && levels.greatestMagnitude() <= 16) {
            trials.tryLeastMagnitude(levels);
        }
    }

    /// Among the least f16, whose steps are coarse, it rounds up: too small a scale would cut off the peak.
    [[nodiscard]] Floats storable(Floats scale) const {
        return half_.nearest(scale + hn::CopySign(all(0.47F * leastHalf), scale));
    }

    static Fit inversesOf(const Fit& units) {
        return {inverseOrZero(units.scale), inverseOrZero(units.offset), units.error};
    }

    /// The block's own scale and offset, of which those of its groups are multiples.
    [[nodiscard]] Fit chooseUnits() const {
        Floats topScale = all(0.0F);
        Floats topOffset = all(0.0F);
        Floats topShare = all(0.0F);
        Buffer<Floats, groups> shares;
        for (std::size_t g = 0; g < groups; ++g) {
            const Fit& best = fits_[g];
            topScale = hn::IfThenElse(hn::Abs(best.scale) > hn::Abs(topScale), best.scale, topScale);
            topOffset = hn::Min(topOffset, best.offset);
            shares[g] = trials_[g].errorUnit();
            topShare = hn::Max(topShare, shares[g]);
        }
        for (Floats& share : shares.elements) {
            share = hn::Max(share / topShare, all(tiny));
            share *= share;
        }
        Fit chosen = Fit::none();
        for (const Reach top : strategy_.multipliers) {
            const Floats scale = topScale / all(top.first);
            Fit units{storable(hn::CopySignToAbs(hn::Max(hn::Abs(scale), all(leastHalf)), scale)),
                      HasOffsets ? hn::Neg(storable(hn::Abs(topOffset) / all(top.second))) : all(0.0F), all(0.0F)};
            const Fit inverses = inversesOf(units);
            for (std::size_t g = 0; g < groups && strategy_.multipliers.size() > 1; ++g) {
                const Fit fit = trials_[g].template bestMultiples<true>(multipliers_, units, inverses);
                units.error += (fit.error - trials_[g].leastError()) * shares[g];
            }
            chosen.keepBetter(units);
        }
        return chosen;
    }

    void storeMultiples(const Tile& tile, const Fit& units) {
        storeBlock(tile, 0, units.scale, hn::Abs(units.offset));
        const Fit inverses = inversesOf(units);
        for (std::size_t g = 0; g < groups; ++g) {
            const Fit best = trials_[g].template bestMultiples<false>(multipliers_, units, inverses);
            tile.storeMultipliers(g, &BlockScales::scaleMultipliers, multipliers_.code(best.scale));
            if constexpr (HasOffsets) {
                tile.storeMultipliers(g, &BlockScales::offsetMultipliers, multipliers_.code(best.offset));
            }
            fits_[g] = {best.scale * units.scale, best.offset * units.offset, best.error};
        }
    }

    void storeScales(const Tile& tile) {
        for (std::size_t g = 0; g < groups; ++g) {
            Fit& fit = fits_[g];
            fit.scale = storable(fit.scale);
            fit.offset = HasOffsets ? half_.nearest(fit.offset) : fit.offset;
            storeBlock(tile, g, fit.scale, fit.offset);
        }
    }

    void storeBlock(const Tile& tile, std::size_t block, Floats scale, Floats offset) const {
        tile.storeField(block, &BlockScales::scale, half_.code(scale));
        if constexpr (HasOffsets) {
            tile.storeField(block, &BlockScales::offset, half_.code(offset));
        }
    }

    void storeCodes(const Tile& tile) {
        Buffer<Floats, groups> inverses;
        for (std::size_t g = 0; g < groups; ++g) {
            inverses[g] = inverseOrZero(fits_[g].scale) * all(Levels::fineness);
        }
        for (std::size_t g = 0; g < groups; ++g) {
            tile.storeCodes(g * GroupSize, GroupSize,
                            [levels = levels_, offset = fits_[g].offset, inverse = inverses[g]](Floats value)
                                HWY_ATTR { return levels.code((HasOffsets ? value - offset : value) * inverse); });
        }
    }

    const Strategy& strategy_;
    Levels levels_;
    IntegerLevels multipliers_;
    FloatLevels half_{DType::F16};
    Buffer<Fit, groups> fits_;
    Buffer<Trials<Levels, GroupSize, HasOffsets, IsShared>, groups> trials_;
};

/// Scales that are powers of two leave little to choose: the peak lands between 2 and 16, and the last level is 6.
void searchExponent(const Tile& tile, std::size_t block, const FloatLevels& levels) {
    const std::size_t size = laneSize / tile.blocksPerLane;
    const std::size_t first = block * size;
    Ints peak = all(0);
    for (std::size_t i = first; i < first + size; ++i) {
        peak = hn::Max(peak, bitsOf(hn::Abs(tile.values[i])));
    }
    // An e8m0 and a float's exponent field count alike. Above 252, the last level would overflow.
    const auto inverseScale = [&](int belowPeak) HWY_ATTR {
        const Ints exponent = hn::Clamp(hn::ShiftRight<23>(peak) - all(belowPeak), all(0), all(252));
        return fromBits(hn::ShiftLeft<23>(all(254) - exponent));
    };
    Fit best = Fit::none();
    best.scale = inverseScale(2);
    for (const int belowPeak : {2, 1, 3}) {
        const Floats inverse = inverseScale(belowPeak);
        Floats error = all(0.0F);
        for (std::size_t i = first; i < first + size; ++i) {
            const Floats value = tile.values[i] * inverse;
            const Floats miss = value - levels.nearest(value);
            error += miss * miss * (tile.importance ? hn::Max(tile.importance[i], all(tiny)) : all(1.0F));
        }
        const Floats ratio = inverseScale(2) / inverse;
        best.keepBetter({inverse, all(0.0F), error * ratio * ratio});
    }
    tile.storeField(block, &BlockScales::scale, all(254) - hn::ShiftRight<23>(bitsOf(best.scale)));
    tile.storeCodes(first, size, [&](Floats value) HWY_ATTR { return levels.code(value * best.scale); });
}

void searchExponents(const Grid& grid, const Batch& batch) {
    const FloatLevels levels(DType::F4E2M1);
    forEachTile(batch, grid.blockSize, [&](const Tile& tile) HWY_ATTR {
        for (std::size_t block = 0; block < tile.blocksPerLane; ++block) {
            searchExponent(tile, block, levels);
        }
    });
}

/// Only the shapes that exist are compiled.
template <bool HasOffsets, typename Levels>
void searchWith(const Grid& grid, const Strategy& strategy, const Levels& levels, const Batch& batch) {
    constexpr bool isIq4 = std::is_same_v<Levels, Iq4Levels>;

    if (grid.groups() == 1) {
        BlockSearch<Levels, 32, HasOffsets, false>(grid, strategy, levels).run(batch);
    } else if (isIq4 || (HasOffsets && grid.groupSize == 32)) {
        BlockSearch<Levels, 32, HasOffsets, true>(grid, strategy, levels).run(batch);
    } else {
        BlockSearch<Levels, 16, HasOffsets, true>(grid, strategy, levels).run(batch);
    }
}

void searchBlocks(const Grid& grid, const Strategy& strategy, const Batch& batch) {
    switch (grid.spacing) {
    case Spacing::Centered:
        // ggml never writes a code of -128, so runtimes may count on being able to negate every code.
        searchWith<false>(grid, strategy, IntegerLevels(grid.bits, true, /*spareLowest=*/grid.bits == 8), batch);
        break;
    case Spacing::Offset:
        searchWith<true>(grid, strategy, IntegerLevels(grid.bits, false), batch);
        break;
    case Spacing::Iq4:
        searchWith<false>(grid, strategy, Iq4Levels(), batch);
        break;
    case Spacing::Fp4:
        searchExponents(grid, batch);
        break;
    }
}

} // namespace
} // namespace ingot::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::blocks {

HWY_EXPORT(searchBlocks);

void search(const Grid& grid, const Strategy& strategy, const Batch& batch) {
    HWY_DYNAMIC_DISPATCH(searchBlocks)(grid, strategy, batch);
}

} // namespace ingot::blocks
#endif
