#include "core/kernels/varints.h"

#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/varints.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::CappedTag<T, varintStep / sizeof(T)>;

/// One byte in each lane.
template <typename T, typename D>
HWY_INLINE hn::Vec<D> loadBytes(D tag, const std::uint8_t* bytes) {
    if constexpr (sizeof(T) == 1) {
        return hn::LoadU(tag, bytes);
    } else {
        using Half = hwy::MakeNarrow<T>;
        return hn::PromoteTo(tag, loadBytes<Half>(hn::Rebind<Half, D>(), bytes));
    }
}

std::size_t countEnds(const std::uint8_t* bytes, std::size_t size) {
    const Tag<std::uint8_t> tag;
    std::size_t count = 0;
    for (std::size_t at = 0; at < size; at += hn::Lanes(tag)) {
        count += hn::CountTrue(tag, hn::Lt(hn::LoadU(tag, bytes + at), hn::Set(tag, 0x80)));
    }
    return count;
}

/// Decodes as if a varint started at every byte, and keeps the true ones: no step then waits for the last one's length.
template <typename T>
std::size_t decodeAs(const std::uint8_t* bytes, std::size_t size, std::byte* out) {
    constexpr std::size_t longest = (8 * sizeof(T) + 6) / 7;
    const Tag<T> tag;
    const auto goesOn = hn::Set(tag, 0x80);
    std::size_t count = 0;
    for (std::size_t at = 0; at < size; at += hn::Lanes(tag)) {
        auto value = loadBytes<T>(tag, bytes + at + longest);
        HWY_UNROLL(9)
        for (std::size_t place = longest - 1; place > 0; --place) {
            const auto byte = loadBytes<T>(tag, bytes + at + place);
            value = hn::Or(hn::AndNot(goesOn, byte),
                           hn::IfThenElseZero(hn::TestBit(byte, goesOn), hn::ShiftLeft<7>(value)));
        }
        const auto isEnd = hn::Not(hn::TestBit(loadBytes<T>(tag, bytes + at), goesOn));
        count += hn::CompressStore(value, isEnd, tag, reinterpret_cast<T*>(out) + count);
    }
    return count;
}

std::size_t decode(const std::uint8_t* bytes, std::size_t size, std::size_t width, std::byte* out) {
    constexpr std::array byWidth{decodeAs<std::uint8_t>, decodeAs<std::uint16_t>, decodeAs<std::uint32_t>,
                                 decodeAs<std::uint64_t>};
    return byWidth.at(static_cast<std::size_t>(std::countr_zero(width)))(bytes, size, out);
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(countEnds);
HWY_EXPORT(decode);

std::size_t countVarintEnds(std::span<const std::uint8_t> bytes) {
    return HWY_DYNAMIC_DISPATCH(countEnds)(bytes.data(), bytes.size());
}

std::size_t decodeAfterVarintEnds(std::span<const std::uint8_t> bytes, std::size_t width, std::byte* out) {
    return HWY_DYNAMIC_DISPATCH(decode)(bytes.data(), bytes.size(), width, out);
}

} // namespace ingot::kernels
#endif
