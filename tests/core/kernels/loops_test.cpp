#include "core/kernels/groups.h"
#include "core/kernels/reduce.h"
#include "core/kernels/shuffle.h"
#include "tests/support/every_target.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

using test::forEveryTarget;

/// Lengths that leave every target a tail.
std::vector<float> wave(std::size_t count) {
    std::vector<float> values(count);
    std::ranges::generate(values, [i = 0]() mutable { return 3 * std::sin(static_cast<float>(i++) * 0.7F); });
    return values;
}

TEST(Shuffle, UnpacksEveryWidth) {
    std::vector<std::byte> packed(200);
    std::ranges::generate(packed, [i = 0U]() mutable { return static_cast<std::byte>(i++ * 37 + 11); });
    forEveryTarget([&] {
        for (const std::size_t bits : {2UL, 3UL, 4UL}) {
            std::vector<std::byte> elements(301);
            kernels::unpack(static_cast<int>(bits), packed.data(), elements);
            for (std::size_t bit = 0; bit < elements.size() * bits; ++bit) {
                ASSERT_EQ(elements[bit / bits] >> (bit % bits) & std::byte{1},
                          packed[bit / 8] >> (bit % 8) & std::byte{1});
            }
        }
        std::vector<std::byte> nibbles(400);
        std::vector<std::byte> again(200);
        kernels::unpack(4, packed.data(), nibbles);
        kernels::packNibbles(nibbles, again.data());
        EXPECT_EQ(again, packed);
    });
}

TEST(Shuffle, TransposesWholeAndPartialTiles) {
    const std::vector<float> values = wave(std::size_t{37} * 50);
    forEveryTarget([&] {
        std::vector<float> turned(std::size_t{45} * 40);
        kernels::transpose(values.data(), 50, 37, 45, turned.data(), 40);
        for (std::size_t i = 0; i < std::size_t{37} * 45; ++i) {
            ASSERT_EQ(turned[i % 45 * 40 + i / 45], values[i / 45 * 50 + i % 45]);
        }
    });
}

TEST(Groups, QuantizeAndDequantizeByTheFormula) {
    const std::vector<float> values = wave(203);
    std::vector<float> scales(203);
    std::vector<float> zeros(203);
    std::iota(zeros.begin(), zeros.end(), -2.0F);
    std::ranges::transform(zeros, scales.begin(), [](float zero) { return 0.3F + zero / 100; });
    forEveryTarget([&] {
        for (const std::size_t size : {1UL, 7UL, 50UL}) {
            std::vector<float> codes = values;
            const kernels::Groups groups{size, scales.data(), zeros.data()};
            kernels::quantize(codes, groups, kernels::Levels(info(DType::I4)));
            std::vector<float> decoded = codes;
            kernels::dequantize(decoded, groups);
            for (std::size_t i = 0; i < values.size(); ++i) {
                ASSERT_EQ(codes[i],
                          std::clamp(std::nearbyint(values[i] / scales[i / size]) + zeros[i / size], -8.0F, 7.0F));
                ASSERT_EQ(decoded[i], (codes[i] - zeros[i / size]) * scales[i / size]);
            }
        }
    });
}

TEST(Groups, FindRanges) {
    const std::vector<float> values = wave(203);
    forEveryTarget([&] {
        std::array<float, 6> low{};
        std::array<float, 6> high{};
        kernels::extendRanges(values, 40, low.data(), high.data());
        for (std::size_t group = 0; group < low.size(); ++group) {
            const auto [least, most] = std::ranges::minmax(std::span(values).subspan(group * 40, group < 5 ? 40 : 3));
            EXPECT_EQ(low[group], std::min(least, 0.0F));
            EXPECT_EQ(high[group], std::max(most, 0.0F));
        }
    });
}

TEST(Reduce, SumsLikeAPlainLoop) {
    const std::vector<float> values = wave(1003);
    std::vector<float> rounded(values.size());
    std::ranges::transform(values, rounded.begin(), [](float value) { return std::round(value); });
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / 1003;
    double squares = 0;
    double noise = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
        squares += std::pow(values[i] - mean, 2);
        noise += std::pow(double{rounded[i]} - values[i], 2);
    }
    forEveryTarget([&] {
        const kernels::Moments moments = kernels::moments(values);
        EXPECT_NEAR(static_cast<double>(moments.mean), mean, 1e-13);
        EXPECT_NEAR(static_cast<double>(moments.squares), squares, 1e-9);
        EXPECT_EQ(moments.zeros, 1);
        EXPECT_EQ(moments.min, std::ranges::min(values));
        EXPECT_EQ(kernels::largestMagnitude(values), std::max(-moments.min, moments.max));
        const kernels::Errors errors = kernels::errors(values, rounded);
        EXPECT_NEAR(errors.noise, noise, 1e-10);
        EXPECT_EQ(errors.flushed, std::ranges::count(rounded, 0.0F) - 1);
    });
}

} // namespace
} // namespace ingot
