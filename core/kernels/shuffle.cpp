#include "core/kernels/shuffle.h"

#include <algorithm>
#include <cstring>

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

void insertFields(const std::byte* HWY_RESTRICT in, int shift, int bits, std::uint32_t* HWY_RESTRICT words,
                  std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
        words[i] |= (static_cast<std::uint32_t>(in[i]) & ((1U << bits) - 1)) << shift;
    }
}

void swapEachPair(std::byte* pairs, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
        pairs[i] = pairs[i] << 4 | pairs[i] >> 4;
    }
}

/// Swapping the middle bytes and then the middle nibbles of each half is a perfect shuffle.
void shuffleEachWord(std::byte* words, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
        std::uint32_t word = 0;
        std::memcpy(&word, words + i * 4, 4);
        word = (word & 0xFF0000FF) | (word & 0x00FF0000) >> 8 | (word & 0x0000FF00) << 8;
        word = (word & 0xF00FF00F) | (word & 0x0F000F00) >> 4 | (word & 0x00F000F0) << 4;
        std::memcpy(words + i * 4, &word, 4);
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
HWY_EXPORT(insertFields);
HWY_EXPORT(swapEachPair);
HWY_EXPORT(shuffleEachWord);

void unpack(int bits, const std::byte* in, std::span<std::byte> out) {
    HWY_DYNAMIC_DISPATCH(unpackBits)(bits, in, out.data(), out.size());
}

void packNibbles(std::span<const std::byte> in, std::byte* out) {
    HWY_DYNAMIC_DISPATCH(packPairs)(in.data(), out, in.size());
}

void extractField(const std::uint32_t* words, int shift, int bits, std::span<std::byte> out) {
    HWY_DYNAMIC_DISPATCH(extractFields)(words, shift, bits, out.data(), out.size());
}

void insertField(std::span<const std::byte> in, int shift, int bits, std::uint32_t* words) {
    HWY_DYNAMIC_DISPATCH(insertFields)(in.data(), shift, bits, words, in.size());
}

void swapNibbles(std::span<std::byte> pairs) {
    HWY_DYNAMIC_DISPATCH(swapEachPair)(pairs.data(), pairs.size());
}

void interleaveNibbles(std::span<std::byte> words) {
    HWY_DYNAMIC_DISPATCH(shuffleEachWord)(words.data(), words.size() / 4);
}

} // namespace ingot::kernels
#endif
