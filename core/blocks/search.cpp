#include "core/blocks/search.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/blocks/search.cpp"
#include <hwy/foreach_target.h>

#include "core/blocks/trials-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::blocks::HWY_NAMESPACE {
namespace {

/// A block for each lane, and where its results go.
struct Tile {
    const Floats* values;
    const Floats* importance; ///< Null if there is none.
    Starts<BlockScales> scales;
    Starts<std::uint8_t> codes;
};

/// The lanes past the last block repeat it.
template <std::size_t BlockSize, typename Use>
HWY_INLINE void forEachTile(const Batch& batch, const Use& use) {
    std::array<Floats, BlockSize> values;
    std::array<Floats, BlockSize> importance;
    Tile tile{values.data(), batch.importance.empty() ? nullptr : importance.data()};
    const std::size_t count = batch.values.size() / BlockSize;
    std::size_t column = batch.firstColumn;
    for (std::size_t first = 0; first < count; first += lanes) {
        Starts<const float> starts;
        for (std::size_t lane = 0; lane < lanes; ++lane) {
            const std::size_t block = std::min(first + lane, count - 1);
            starts[lane] = &batch.values[block * BlockSize];
            tile.codes[lane] = batch.codes + block * BlockSize;
            tile.scales[lane] = batch.scales + block;
        }
        loadBlocks(starts, BlockSize, values.data());
        if (tile.importance) {
            for (std::size_t lane = 0; lane < lanes; ++lane) {
                starts[lane] = &batch.importance[column];
                column += first + lane + 1 < count ? BlockSize : 0;
                column = column < batch.importance.size() ? column : 0;
            }
            loadBlocks(starts, BlockSize, importance.data());
        }
        use(tile);
    }
}

/// Stores code(value) for some of each block's values.
template <typename Code>
HWY_INLINE void storeCodes(const Tile& tile, std::size_t first, std::size_t count, const Code& code) {
    const auto word = [&](std::size_t i) HWY_ATTR {
        const Floats* values = tile.values + i;
        return hn::Or(hn::Or(code(values[0]), hn::ShiftLeft<8>(code(values[1]))),
                      hn::Or(hn::ShiftLeft<16>(code(values[2])), hn::ShiftLeft<24>(code(values[3]))));
    };
    for (std::size_t i = first; i < first + count; i += 16) {
        storeWords({word(i), word(i + 4), word(i + 8), word(i + 12)}, tile.codes, i);
    }
}

HWY_INLINE void storeField(const Tile& tile, std::uint16_t BlockScales::* field, Ints values) {
    scatter(values, tile.scales,
            [=](BlockScales& block, int bits) { block.*field = static_cast<std::uint16_t>(bits); });
}

/// Searches the types whose scales are f16.
template <typename Levels, bool HasOffsets, std::size_t GroupSize, std::size_t Groups>
class BlockSearch {
public:
    BlockSearch(const Grid& grid, const Strategy& strategy, const Levels& levels)
        : strategy_(strategy), levels_(levels), multipliers_(std::max(grid.multiplierBits, 1), !HasOffsets) {}

    HWY_FLATTEN void run(const Batch& batch) {
        forEachTile<GroupSize * Groups>(batch, [this](const Tile& tile) HWY_ATTR {
            for (std::size_t g = 0; g < Groups; ++g) {
                tryGroup(tile, g);
            }
            if constexpr (Groups == 1) {
                const Fit best = groups_[0].best(levels_);
                const Fit stored{storable(best.scale), half_.nearest(best.offset), best.error};
                storeBlock(tile, stored.scale, stored.offset);
                storeGroup(tile, 0, stored.scale, stored.offset);
            } else {
                storeMultiples(tile, chooseUnits());
            }
        });
    }

private:
    void tryGroup(const Tile& tile, std::size_t g) {
        const Levels levels = levels_;
        auto& trials = groups_[g];
        trials.start(levels, tile.values + g * GroupSize, tile.importance ? tile.importance + g * GroupSize : nullptr,
                     Groups > 1, strategy_.emphasis);
        for (const Reach reach : strategy_.reaches) {
            trials.tryReach(levels, reach);
        }
        for (std::size_t i = 0; i < strategy_.refinements; ++i) {
            trials.refine(levels);
        }
        if (Groups == 1 && !HasOffsets && levels.greatestMagnitude() <= 16) {
            trials.tryLeastMagnitude(levels);
        }
    }

    /// Among the least f16, whose steps are coarse, it rounds up: too small a scale would cut off the peak.
    [[nodiscard]] Floats storable(Floats scale) const {
        return half_.nearest(scale + hn::CopySign(all(0x1.Ep-26F), scale));
    }

    static Fit inversesOf(const Fit& units) {
        return {inverseOrZero(units.scale), inverseOrZero(units.offset), units.error};
    }

    /// The block's own scale and offset, of which those of its groups are multiples.
    [[nodiscard]] Fit chooseUnits() const {
        Floats topScale = all(0.0F);
        Floats topOffset = all(0.0F);
        Floats topShare = all(0.0F);
        std::array<Floats, Groups> shares;
        for (std::size_t g = 0; g < Groups; ++g) {
            const Fit best = groups_[g].best(levels_);
            topScale = hn::IfThenElse(hn::Abs(best.scale) > hn::Abs(topScale), best.scale, topScale);
            topOffset = hn::Min(topOffset, best.offset);
            shares[g] = groups_[g].errorUnit();
            topShare = hn::Max(topShare, shares[g]);
        }
        for (Floats& share : shares) {
            share = hn::Max(share / topShare, all(tiny));
            share *= share;
        }
        Fit chosen = Fit::none();
        for (const Reach top : strategy_.multipliers) {
            Fit units{storable(topScale / all(top.first)),
                      HasOffsets ? hn::Neg(storable(hn::Abs(topOffset) / all(top.second))) : all(0.0F), all(0.0F)};
            const Fit inverses = inversesOf(units);
            for (std::size_t g = 0; g < Groups && strategy_.multipliers.size() > 1; ++g) {
                const Fit fit = groups_[g].template bestMultiples<true>(multipliers_, units, inverses);
                units.error += (fit.error - groups_[g].leastError()) * shares[g];
            }
            chosen.keepBetter(units);
        }
        return chosen;
    }

    void storeMultiples(const Tile& tile, const Fit& units) {
        storeBlock(tile, units.scale, hn::Abs(units.offset));
        const Fit inverses = inversesOf(units);
        for (std::size_t g = 0; g < Groups; ++g) {
            const Fit best = groups_[g].template bestMultiples<false>(multipliers_, units, inverses);
            scatter(multipliers_.code(best.scale), tile.scales,
                    [=](BlockScales& block, int code) { block.scaleMultipliers[g] = static_cast<std::uint8_t>(code); });
            if constexpr (HasOffsets) {
                scatter(multipliers_.code(best.offset), tile.scales, [=](BlockScales& block, int code) {
                    block.offsetMultipliers[g] = static_cast<std::uint8_t>(code);
                });
            }
            storeGroup(tile, g, best.scale * units.scale, best.offset * units.offset);
        }
    }

    void storeBlock(const Tile& tile, Floats scale, Floats offset) const {
        storeField(tile, &BlockScales::scale, half_.code(scale));
        if constexpr (HasOffsets) {
            storeField(tile, &BlockScales::offset, half_.code(offset));
        }
    }

    void storeGroup(const Tile& tile, std::size_t g, Floats scale, Floats offset) const {
        const Floats inverse = inverseOrZero(scale) * all(Levels::fineness);
        storeCodes(tile, g * GroupSize, GroupSize, [=, levels = levels_](Floats value) HWY_ATTR {
            return levels.code((HasOffsets ? value - offset : value) * inverse);
        });
    }

    const Strategy& strategy_;
    Levels levels_;
    IntegerLevels multipliers_;
    FloatLevels half_{DType::F16};
    std::array<Trials<Levels, GroupSize, HasOffsets>, Groups> groups_;
};

/// Scales that are powers of two leave little to choose: the peak lands between 2 and 16, and the last level is 6.
void searchExponents(const Batch& batch) {
    constexpr std::size_t size = 32;
    const FloatLevels levels(DType::F4E2M1);
    const auto inverseOf = [](Ints exponent) HWY_ATTR { return fromBits(hn::ShiftLeft<23>(all(254) - exponent)); };
    forEachTile<size>(batch, [&](const Tile& tile) HWY_ATTR {
        Ints peak = all(0);
        for (std::size_t i = 0; i < size; ++i) {
            peak = hn::Max(peak, bitsOf(hn::Abs(tile.values[i])));
        }
        const Ints peakExponent = hn::ShiftRight<23>(peak);
        const auto exponentFor = [&](int below)
                                     HWY_ATTR { return hn::Clamp(peakExponent - all(below), all(0), all(252)); };
        Fit best = Fit::none();
        for (const int below : {2, 1, 3}) {
            const Floats inverse = inverseOf(exponentFor(below));
            const Floats toCommon = inverseOf(exponentFor(2)) / inverse;
            Floats error = all(0.0F);
            for (std::size_t i = 0; i < size; ++i) {
                const Floats value = tile.values[i] * inverse;
                const Floats miss = value - levels.nearest(value);
                error += miss * miss * (tile.importance ? hn::Max(tile.importance[i], all(tiny)) : all(1.0F));
            }
            const Fit fit{inverse, all(0.0F), error * toCommon * toCommon};
            best = below == 2 ? fit : best;
            best.keepBetter(fit);
        }
        storeField(tile, &BlockScales::scale, all(254) - hn::ShiftRight<23>(bitsOf(best.scale)));
        storeCodes(tile, 0, size, [&](Floats value) HWY_ATTR { return levels.code(value * best.scale); });
    });
}

template <bool HasOffsets, typename Levels>
void searchWith(const Grid& grid, const Levels& levels, const Batch& batch) {
    const Strategy strategy = strategyFor(grid, !batch.importance.empty());
    if (grid.groups() == 1) {
        BlockSearch<Levels, HasOffsets, 32, 1>(grid, strategy, levels).run(batch);
    } else if (HasOffsets ? grid.groups() == 8 : std::is_same_v<Levels, Iq4Levels>) {
        BlockSearch<Levels, HasOffsets, 32, 8>(grid, strategy, levels).run(batch);
    } else {
        BlockSearch<Levels, HasOffsets, 16, 16>(grid, strategy, levels).run(batch);
    }
}

void searchBlocks(const Grid& grid, const Batch& batch) {
    switch (grid.spacing) {
    case Spacing::Centered:
        return searchWith<false>(grid, IntegerLevels(grid.bits, true), batch);
    case Spacing::Offset:
        return searchWith<true>(grid, IntegerLevels(grid.bits, false), batch);
    case Spacing::Iq4:
        return searchWith<false>(grid, Iq4Levels(), batch);
    case Spacing::Fp4:
        return searchExponents(batch);
    }
}

} // namespace
} // namespace ingot::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::blocks {

HWY_EXPORT(searchBlocks);

void search(const Grid& grid, const Batch& batch) {
    HWY_DYNAMIC_DISPATCH(searchBlocks)(grid, batch);
}

} // namespace ingot::blocks
#endif
