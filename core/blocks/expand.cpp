#include "core/blocks/expand.h"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/blocks/expand.cpp"
#include <hwy/foreach_target.h>

#include "core/blocks/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::blocks::HWY_NAMESPACE {
namespace {

/// Adding an offset of zero would lose the sign of -0.
template <bool HasOffsets>
void expandGroups(std::size_t groupSize, const std::int8_t* levels, const float* scales, const float* offsets,
                  std::span<float> values) {

    const hn::CappedTag<float, leastGroup> d;
    const hn::RebindToSigned<decltype(d)> integers;
    const hn::Rebind<std::int8_t, decltype(d)> bytes;
    for (std::size_t first = 0, group = 0; first < values.size(); first += groupSize, ++group) {
        const auto scale = hn::Set(d, scales[group]);
        const auto offset = hn::Set(d, HasOffsets ? offsets[group] : 0);
        for (std::size_t i = first; i < first + groupSize; i += hn::Lanes(d)) {
            const auto scaled = scale * hn::ConvertTo(d, hn::PromoteTo(integers, hn::LoadU(bytes, levels + i)));
            hn::StoreU(HasOffsets ? scaled + offset : scaled, d, values.data() + i);
        }
    }
}

void expandLevels(const Grid& grid, std::int8_t* levels, const float* scales, const float* offsets,
                  std::span<float> values) {
    if (grid.hasTable()) {
        alignas(16) const auto table = std::bit_cast<ByteTable>(grid.table());
        const hn::CappedTag<std::int8_t, leastGroup> bytes;
        for (std::size_t i = 0; i < values.size(); i += hn::Lanes(bytes)) {
            hn::StoreU(lookUp(bytes, table, hn::LoadU(bytes, levels + i)), bytes, levels + i);
        }
    }
    (grid.hasOffsets() ? expandGroups<true> : expandGroups<false>)(grid.groupSize, levels, scales, offsets, values);
}

} // namespace
} // namespace ingot::blocks::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::blocks {

HWY_EXPORT(expandLevels);

void expand(const Grid& grid, std::int8_t* levels, const float* scales, const float* offsets, std::span<float> values) {
    HWY_DYNAMIC_DISPATCH(expandLevels)(grid, levels, scales, offsets, values);
}

} // namespace ingot::blocks
#endif
