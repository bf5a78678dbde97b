#include "core/blocks/strategy.h"

namespace ingot::blocks {
namespace {

template <std::size_t Count>
constexpr auto peaksAt(float first, float step) {
    std::array<Reach, Count> reaches{};
    for (std::size_t i = 0; i < Count; ++i) {
        const float peak = first + step * static_cast<float>(i);
        reaches[i] = {peak, -2 * peak};
    }
    return reaches;
}

constexpr auto endsAround(float top) {
    constexpr std::array beyond{0.0F, -0.3F, 0.3F, 0.6F};
    std::array<Reach, 16> reaches{};
    for (std::size_t i = 0; i < reaches.size(); ++i) {
        reaches[i] = {-beyond[i / 4], top + beyond[i % 4]};
    }
    return reaches;
}

constexpr std::array centered{peaksAt<11>(-3, -0.2F), peaksAt<11>(-7, -0.2F), peaksAt<11>(-14, -0.25F),
                              peaksAt<11>(-27, -0.5F)};
constexpr auto eightBits = peaksAt<3>(-127, 1);
constexpr auto iq4 = peaksAt<8>(-141, 7);
constexpr std::array offset{endsAround(3), endsAround(7), endsAround(15), endsAround(31)};
constexpr auto tops = std::to_array<Reach>({{15, 15}, {63, 63}, {-32, 0}, {-128, 0}});

} // namespace

Strategy strategyFor(const Grid& grid, bool /*hasImportance*/) {
    const auto bits = static_cast<std::size_t>(grid.bits);
    if (grid.hasOffsets()) {
        return {offset[bits - 2], 1, {&tops[grid.multiplierBits == 4 ? 0 : 1], 1}};
    }
    const std::span top(&tops[grid.multiplierBits == 6 ? 2 : 3], 1);
    if (grid.spacing == Spacing::Iq4) {
        return {iq4, 1, top};
    }
    return bits == 8 ? Strategy{eightBits} : Strategy{centered[bits - 3], 1, top};
}

} // namespace ingot::blocks
