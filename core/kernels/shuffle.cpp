#include "core/kernels/shuffle.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/shuffle.cpp"
#include <hwy/foreach_target.h>

#include "core/kernels/vectors-inl.h"

// The plain loops are vectorized by the compiler, once for each target.
HWY_BEFORE_NAMESPACE();
namespace ingot::kernels::HWY_NAMESPACE {
namespace {

void unpackBits(int bits, const std::byte* HWY_RESTRICT in, std::byte* HWY_RESTRICT out, std::size_t count) {
    std::size_t done = 0;
    if (bits == 4) {
        for (std::size_t i = 0; i < count / 2; ++i) {
            out[2 * i] = in[i] & std::byte{0x0F};
            out[2 * i + 1] = in[i] >> 4;
        }
        done = count / 2 * 2;
    }
    const auto width = static_cast<std::size_t>(bits);
    for (std::size_t i = done; i < count; ++i) {
        const std::size_t first = i * width;
        const unsigned pair = static_cast<unsigned>(in[first / 8]) | static_cast<unsigned>(in[(first + width - 1) / 8])
                                                                         << 8;
        out[i] = static_cast<std::byte>(pair >> (first % 8) & ((1U << bits) - 1));
    }
}

void packPairs(const std::byte* HWY_RESTRICT in, std::byte* HWY_RESTRICT out, std::size_t count) {
    for (std::size_t i = 0; i < count / 2; ++i) {
        out[i] = (in[2 * i] & std::byte{0x0F}) | in[2 * i + 1] << 4;
    }
    if (count % 2 != 0) {
        out[count / 2] = in[count - 1] & std::byte{0x0F};
    }
}

void extractFields(const std::uint32_t* HWY_RESTRICT words, int shift, int bits, std::byte* HWY_RESTRICT out,
                   std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
        out[i] = static_cast<std::byte>(words[i] >> shift & ((1U << bits) - 1));
    }
}

HWY_INLINE void transposeEach(const float* in, std::size_t inPitch, std::size_t rows, std::size_t cols, float* out,
                              std::size_t outPitch) {
    for (std::size_t r = 0; r < rows; ++r) {
        for (std::size_t c = 0; c < cols; ++c) {
            out[c * outPitch + r] = in[r * inPitch + c];
        }
    }
}

HWY_INLINE void transposeFourByFour(const float* in, std::size_t inPitch, float* out, std::size_t outPitch) {
#if HWY_TARGET == HWY_SCALAR || HWY_HAVE_SCALABLE
    transposeEach(in, inPitch, 4, 4, out, outPitch);
#else
    const hn::FixedTag<float, 4> d;
    const auto r0 = hn::LoadU(d, in);
    const auto r1 = hn::LoadU(d, in + inPitch);
    const auto r2 = hn::LoadU(d, in + 2 * inPitch);
    const auto r3 = hn::LoadU(d, in + 3 * inPitch);
    const auto low02 = hn::InterleaveLower(d, r0, r2);
    const auto low13 = hn::InterleaveLower(d, r1, r3);
    const auto high02 = hn::InterleaveUpper(d, r0, r2);
    const auto high13 = hn::InterleaveUpper(d, r1, r3);
    hn::StoreU(hn::InterleaveLower(d, low02, low13), d, out);
    hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, out + outPitch);
    hn::StoreU(hn::InterleaveLower(d, high02, high13), d, out + 2 * outPitch);
    hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, out + 3 * outPitch);
#endif
}

/// Tiles are a cache line square. Pitches are often powers of two, whose lines evict each other, so a tile goes
/// through a buffer and each line is touched once.
void transposeTiles(const float* in, std::size_t inPitch, std::size_t rows, std::size_t cols, float* out,
                    std::size_t outPitch) {
    constexpr std::size_t side = 16;
    HWY_ALIGN std::array<float, side * side> tile;
    for (std::size_t r = 0; r < rows; r += side) {
        for (std::size_t c = 0; c < cols; c += side) {
            const float* from = in + r * inPitch + c;
            float* to = out + c * outPitch + r;
            if (r + side > rows || c + side > cols) {
                transposeEach(from, inPitch, std::min(side, rows - r), std::min(side, cols - c), to, outPitch);
                continue;
            }
            for (std::size_t i = 0; i < side; i += 4) {
                for (std::size_t j = 0; j < side; j += 4) {
                    transposeFourByFour(from + i * inPitch + j, inPitch, &tile[j * side + i], side);
                }
            }
            for (std::size_t j = 0; j < side; ++j) {
                hwy::CopyBytes<side * sizeof(float)>(&tile[j * side], to + j * outPitch);
            }
        }
    }
}

} // namespace
} // namespace ingot::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::kernels {

HWY_EXPORT(unpackBits);
HWY_EXPORT(packPairs);
HWY_EXPORT(extractFields);
HWY_EXPORT(transposeTiles);

void unpack(int bits, const std::byte* in, std::span<std::byte> out) {
    HWY_DYNAMIC_DISPATCH(unpackBits)(bits, in, out.data(), out.size());
}

void packNibbles(std::span<const std::byte> in, std::byte* out) {
    HWY_DYNAMIC_DISPATCH(packPairs)(in.data(), out, in.size());
}

void extractField(const std::uint32_t* words, int shift, int bits, std::span<std::byte> out) {
    HWY_DYNAMIC_DISPATCH(extractFields)(words, shift, bits, out.data(), out.size());
}

void transpose(const float* in, std::size_t inPitch, std::size_t rows, std::size_t cols, float* out,
               std::size_t outPitch) {
    HWY_DYNAMIC_DISPATCH(transposeTiles)(in, inPitch, rows, cols, out, outPitch);
}

} // namespace ingot::kernels
#endif
