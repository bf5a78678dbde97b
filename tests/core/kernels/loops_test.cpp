#include "core/kernels/elements.h"
#include "core/kernels/groups.h"
#include "core/kernels/ranges.h"
#include "core/kernels/reduce.h"
#include "core/kernels/scales.h"
#include "core/kernels/shuffle.h"
#include "core/kernels/transpose.h"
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

/// Calls check(stored, values) for each type that the kernels load, on every target.
template <typename Check>
void forEveryStoredWave(std::size_t count, const Check& check) {
    for (const DType type : {DType::F32, DType::F16, DType::BF16}) {
        std::vector<float> values = wave(count);
        std::vector<std::byte> bytes(byteCount(type, count));
        kernels::narrow(values, type, bytes.data(), false);
        kernels::widen(type, bytes.data(), values);
        forEveryTarget([&] { check(kernels::FloatSpan(type, bytes.data(), count), values); });
    }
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

TEST(Transpose, TurnsWholeAndPartialSquares) {
    const std::vector<float> values = wave(std::size_t{83} * 45);
    forEveryTarget([&] {
        std::vector<float> turned(values.size());
        kernels::transpose(kernels::FloatSpan(values).data, 83, 45, std::as_writable_bytes(std::span(turned)).data());
        for (std::size_t i = 0; i < values.size(); ++i) {
            ASSERT_EQ(turned[i % 45 * 83 + i / 45], values[i]);
        }
    });
}

TEST(Groups, QuantizeAndDequantizeByTheFormula) {
    std::vector<float> scales(208);
    std::vector<float> zeros(208);
    std::iota(zeros.begin(), zeros.end(), -2.0F);
    std::ranges::transform(zeros, scales.begin(), [](float zero) { return 0.3F + zero / 100; });
    forEveryStoredWave(208, [&](kernels::FloatSpan stored, const std::vector<float>& values) {
        for (const std::size_t size : {1UL, 7UL, 16UL, 50UL}) {
            std::vector<std::byte> codes(values.size());
            const kernels::Groups groups{size, scales.data(), zeros.data()};
            kernels::quantize(stored, groups, kernels::Levels(DType::I4), -8, codes.data());
            std::vector<float> decoded(values.size());
            kernels::widen(DType::U4, codes.data(), decoded, -8);
            kernels::dequantize(decoded, groups);
            for (std::size_t i = 0; i < values.size(); ++i) {
                const float code =
                    std::clamp(std::nearbyint(values[i] / scales[i / size]) + zeros[i / size], -8.0F, 7.0F);
                ASSERT_EQ(static_cast<float>(codes[i]), code + 8);
                ASSERT_EQ(decoded[i], (code - zeros[i / size]) * scales[i / size]);
            }
        }
    });
}

TEST(Ranges, AreThoseOfEachGroupAndZero) {
    constexpr std::size_t groups = 293;
    for (const std::size_t size : {1UL, 2UL, 8UL, 16UL, 24UL, 32UL, 131UL}) {
        forEveryStoredWave(groups * size, [&](kernels::FloatSpan stored, const std::vector<float>& values) {
            std::vector<float> low(groups);
            std::vector<float> high(groups);
            kernels::extendRanges(stored, size, low.data(), high.data());
            for (std::size_t group = 0; group < groups; ++group) {
                const auto [least, most] = std::ranges::minmax(std::span(values).subspan(group * size, size));
                ASSERT_EQ(low[group], std::min(least, 0.0F)) << size;
                ASSERT_EQ(high[group], std::max(most, 0.0F)) << size;
            }
        });
    }
}

TEST(Ranges, ShowANanOfEitherSign) {
    for (const float nan : {std::nanf(""), -std::nanf("")}) {
        std::vector<float> values = wave(100);
        values[3] = std::numeric_limits<float>::infinity();
        values[4] = -values[3];
        values[41] = nan;
        forEveryTarget([&] { EXPECT_TRUE(std::isnan(kernels::largestMagnitude(values))); });
    }
}

TEST(Scales, MeasureEachRunByItsNearestLevels) {
    constexpr std::size_t runs = 37;
    constexpr std::size_t length = 21;
    const std::vector<float> values = wave(runs * length);
    std::vector<float> turned(values.size());
    kernels::transpose(kernels::FloatSpan(values).data, runs, length, std::as_writable_bytes(std::span(turned)).data());
    std::vector<float> scales(runs);
    std::ranges::generate(scales, [scale = 0.003F]() mutable { return scale *= 1.25F; });
    for (const DType type : {DType::I4, DType::F4E2M1, DType::F8E4M3FN}) {
        std::vector<double> expected(runs);
        for (std::size_t i = 0; i < values.size(); ++i) {
            const auto missOf = [&](double level) { return std::pow(level * scales[i / length] - values[i], 2); };
            expected[i / length] += missOf(std::ranges::min(representableValues(type), {}, missOf));
        }
        forEveryTarget([&] {
            std::vector<float> ofRows(values.size());
            std::vector<float> ofColumns(values.size());
            kernels::stripsOfRows(values, length, ofRows.data());
            kernels::stripsOfColumns(turned, runs, ofColumns.data());
            ASSERT_EQ(ofRows, ofColumns);
            std::vector<float> errors(runs);
            kernels::measureRuns(ofRows, length, std::array{kernels::Groups{1, scales.data()}}, kernels::Levels(type),
                                 errors.data());
            for (std::size_t run = 0; run < runs; ++run) {
                ASSERT_NEAR(errors[run], expected[run], expected[run] * 1e-4) << nameOf(type) << " " << run;
            }
        });
    }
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
