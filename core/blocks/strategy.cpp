#include "core/blocks/strategy.h"

#include <algorithm>

namespace ingot::blocks {
namespace {

// Each list starts with the plain rounding that uses the whole range. Every next entry is the one, of a fine mesh, that
// most lowered the error on a language model's weights: at first without importance, and toward the end with it. So a
// list may be cut anywhere.
// clang-format off
constexpr auto centered3 = std::to_array<Reach>({
    {-4}, {-4.5F, 3}, {-4.375F, 4}, {-3.125F}, {-4.875F, 3.25F}, {-4.25F, 4}, {-3.75F, 3.5F}, {-2.875F}, {2.25F},
    {-3.25F}, {-4.625F, 3.5F}, {-4.125F, 4}, {-3.375F}, {4}, {-3.875F}, {-3.625F}, {-5.5F}, {-3}, {4.25F}, {-4.5F},
});
constexpr auto centered4 = std::to_array<Reach>({
    {-8}, {-8.5F, 7}, {-7.125F}, {-8.25F, 7.5F}, {-8.75F, 7.25F}, {-10}, {-6}, {-9.125F}, {-7.75F}, {-6.875F}, {8.25F},
    {-8.875F}, {-9.5F, 7.75F}, {-7.375F}, {-8.375F}, {-6.25F},
});
constexpr auto centered5 = std::to_array<Reach>({
    {-16}, {-15.125F}, {-16.375F}, {-14.125F}, {-15.625F}, {-14.75F}, {-16.625F, 15.25F}, {-13.25F}, {-16.125F, 15.5F},
    {-13.875F}, {-15.375F}, {-15}, {-12}, {-14.375F}, {-12.875F}, {-15.875F}, {-18}, {-17.25F}, {-16.875F}, {-12.375F},
    {-17.625F, 15}, {-13.625F},
});
constexpr auto centered6 = std::to_array<Reach>({
    {-32}, {-31}, {-30}, {-28.75F}, {-28}, {-27}, {-32.25F, 31.25F}, {-26}, {-31.75F}, {-25}, {-31.25F}, {-30.75F},
    {-24}, {-30.25F}, {-29.125F}, {-29.75F}, {-33}, {-27.75F}, {-32.5F}, {-26.75F},
});
constexpr auto centered8 = std::to_array<Reach>({{127}, {126}, {120}, {124}});
constexpr auto iq4 = std::to_array<Reach>({
    {-127}, {113}, {-135, 119}, {-119, 113}, {-109}, {120}, {-131}, {108}, {-103}, {-139, 125}, {-123}, {92}, {132},
    {-155}, {-85}, {126}, {-143}, {138}, {116}, {88}, {-113}, {-97}, {98}, {-105},
});
constexpr auto offset2 = std::to_array<Reach>({
    {0, 3}, {-0.375F, 3.5F}, {-0.5F, 3}, {0, 3.5F}, {-0.375F, 3.25F}, {0, 3.25F}, {0.25F, 3.5F}, {-0.25F, 2.75F},
    {-0.25F, 2.25F}, {-0.625F, 2.875F}, {-0.625F, 3.25F}, {-0.25F, 3.625F}, {0.25F, 3.125F}, {-0.5F, 3.5F},
    {-0.125F, 2.875F}, {-0.125F, 3.875F}, {-1, 3.125F}, {0, 4}, {-0.75F, 4}, {-1, 3.5F},
});
constexpr auto offset4 = std::to_array<Reach>({
    {0, 15}, {-0.375F, 14.875F}, {0.25F, 15.25F}, {0.875F, 15.125F}, {-0.25F, 15.25F}, {-0.25F, 15}, {0, 15.25F},
    {1.125F, 15.25F}, {0.75F, 14.875F}, {-0.5F, 14.75F}, {0.875F, 14.125F}, {0.25F, 15.5F}, {0, 14.75F}, {0.25F, 15},
    {-0.625F, 15.25F}, {-0.125F, 15.5F}, {0, 15.875F}, {-0.875F, 15.125F}, {1.125F, 14.25F}, {-0.5F, 15.75F},
    {0.75F, 13.875F}, {0, 13.875F}, {0, 14.25F}, {1.5F, 14.375F}, {-0.625F, 15.5F}, {-1.125F, 15}, {0, 16.25F},
    {-0.375F, 14.25F}, {-0.125F, 15.75F}, {0.25F, 14.75F}, {1.25F, 13.875F}, {-0.125F, 14.625F},
});
constexpr auto offset5 = std::to_array<Reach>({
    {0, 31}, {0.875F, 31.125F}, {-0.25F, 30.625F}, {0.25F, 31.125F}, {0.875F, 30.125F}, {0.75F, 30.875F},
    {1.125F, 31.25F}, {0.875F, 29.125F}, {-0.125F, 30.875F}, {0.25F, 31.375F}, {1.875F, 30.875F}, {0.125F, 29.125F},
    {-0.375F, 31.25F}, {1.875F, 29.125F}, {0.125F, 29.875F}, {-0.5F, 31}, {0.25F, 30.875F}, {1.125F, 29.25F},
    {1.875F, 29.875F}, {-0.125F, 31.375F}, {0, 31.75F}, {-0.75F, 31}, {2.25F, 29}, {2.25F, 31.25F}, {-0.25F, 28.75F},
    {1.875F, 28.875F}, {-0.375F, 31.625F}, {0.25F, 30.375F}, {-0.125F, 30.25F}, {1.875F, 28.5F}, {0, 29.75F},
    {1.75F, 29.75F},
});

constexpr auto unsigned4 = std::to_array<Reach>({{15, 15}, {14, 14}, {15, 14}, {14, 15}, {16, 16}, {16, 15}});
constexpr auto unsigned6 = std::to_array<Reach>({{63, 63}, {61, 60}, {62, 62}, {60, 62}, {59, 63}, {58, 59}});
constexpr auto signed6 = std::to_array<Reach>({{-32}, {-31}, {-30}});
constexpr auto signed8 = std::to_array<Reach>({{-128}, {-122}});
// clang-format on

/// How much of each list is tried.
struct Effort {
    std::size_t reaches;
    std::size_t refinements = 0;
    std::size_t multipliers = 0;
};

struct Row {
    Spacing spacing;
    int bits;
    std::span<const Reach> reaches;
    std::span<const Reach> multipliers; ///< Empty for blocks of one group.
    Effort plain;
    /// A few columns then make most of the error, and it pays to look further for a scale that suits them.
    Effort measured;
};

using enum Spacing;

// clang-format off
constexpr auto rows = std::to_array<Row>({
    {Centered, 3, centered3, signed6,   {10, 0, 2}, {20, 1, 3}}, // q3_k
    {Centered, 4, centered4, {},        { 3},       {16, 1}},    // q4_0
    {Centered, 5, centered5, {},        {10},       {22, 1}},    // q5_0
    {Centered, 6, centered6, signed8,   {16, 0, 1}, {20, 1, 2}}, // q6_k
    {Centered, 8, centered8, {},        { 2},       { 4}},       // q8_0
    {Iq4,      4, iq4,       {},        {10},       {24, 1}},    // iq4_nl
    {Iq4,      4, iq4,       signed6,   {10, 0, 2}, {24, 1, 2}}, // iq4_xs
    {Offset,   2, offset2,   unsigned4, {10, 0, 2}, {20, 1, 6}}, // q2_k
    {Offset,   4, offset4,   {},        {10, 1},    {32, 1}},    // q4_1
    {Offset,   4, offset4,   unsigned6, {14, 0, 2}, {28, 1, 4}}, // q4_k
    {Offset,   5, offset5,   {},        {10, 1},    {32, 1}},    // q5_1
    {Offset,   5, offset5,   unsigned6, {16, 0, 3}, {28, 1, 6}}, // q5_k
});
// clang-format on

static_assert(std::ranges::all_of(rows, [](const Row& row) {
    return std::ranges::all_of(std::array{row.plain, row.measured}, [&](const Effort& effort) {
        return effort.reaches <= row.reaches.size() && effort.multipliers <= row.multipliers.size() &&
               effort.reaches + effort.refinements <= mostTrials;
    });
}));

} // namespace

Strategy strategyFor(const Grid& grid, bool isMeasured) {
    if (grid.spacing == Fp4) {
        return {};
    }
    const auto* found = std::ranges::find_if(rows, [&](const Row& row) {
        return row.spacing == grid.spacing && row.bits == grid.bits && row.multipliers.empty() == (grid.groups() == 1);
    });
    const Row& row = rows.at(static_cast<std::size_t>(found - rows.begin()));
    const Effort& effort = isMeasured ? row.measured : row.plain;
    return {row.reaches.first(effort.reaches), effort.refinements, row.multipliers.first(effort.multipliers),
            !isMeasured};
}

} // namespace ingot::blocks
