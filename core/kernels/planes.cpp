#include "core/kernels/planes.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/planes.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/vectors-inl.h"

// The plain loops are vectorized by the compiler, once for each target.
HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

constexpr std::byte topBit{0x80};

template <std::size_t Width, bool MovesSign>
void deal(const std::byte* HWY_RESTRICT in, std::byte* HWY_RESTRICT out, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
        for (std::size_t plane = 0; plane < Width - 2; ++plane) {
            out[plane * count + i] = in[i * Width + plane];
        }
        const std::byte low = in[i * Width + Width - 2];
        const std::byte high = in[i * Width + Width - 1];
        out[(Width - 2) * count + i] = MovesSign ? (high & topBit) | (low & ~topBit) : low;
        out[(Width - 1) * count + i] = MovesSign ? high << 1 | low >> 7 : high;
    }
}

template <std::size_t Width, bool MovesSign>
void gather(const std::byte* HWY_RESTRICT in, std::byte* HWY_RESTRICT out, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
        for (std::size_t plane = 0; plane < Width - 2; ++plane) {
            out[i * Width + plane] = in[plane * count + i];
        }
        const std::byte low = in[(Width - 2) * count + i];
        const std::byte high = in[(Width - 1) * count + i];
        out[i * Width + Width - 2] = MovesSign ? high << 7 | (low & ~topBit) : low;
        out[i * Width + Width - 1] = MovesSign ? (low & topBit) | high >> 1 : high;
    }
}

void split(Planes planes, const std::byte* in, std::byte* out, std::size_t count) {
    constexpr std::array plain{deal<2, false>, deal<4, false>, deal<8, false>};
    constexpr std::array signMoved{deal<2, true>, deal<4, true>, deal<8, true>};
    (planes.movesSign ? signMoved : plain)[planes.width / 4](in, out, count);
}

void join(Planes planes, const std::byte* in, std::byte* out, std::size_t count) {
    constexpr std::array plain{gather<2, false>, gather<4, false>, gather<8, false>};
    constexpr std::array signMoved{gather<2, true>, gather<4, true>, gather<8, true>};
    (planes.movesSign ? signMoved : plain)[planes.width / 4](in, out, count);
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(split);
HWY_EXPORT(join);

void splitPlanes(Planes planes, std::span<const std::byte> in, std::byte* out) {
    HWY_DYNAMIC_DISPATCH(split)(planes, in.data(), out, in.size() / planes.width);
}

void joinPlanes(Planes planes, const std::byte* in, std::span<std::byte> out) {
    HWY_DYNAMIC_DISPATCH(join)(planes, in, out.data(), out.size() / planes.width);
}

} // namespace ingot::kernels
#endif
