// The kernels against a slow definition of rounding. tests/interop holds that definition to ml_dtypes.
#include "core/kernels/elements.h"

#include "tests/support/every_target.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace ingot {
namespace {

using test::forEveryTarget;

constexpr std::array narrowTypes{DType::F16,        DType::BF16,   DType::F8E4M3FN,
                                 DType::F8E4M3FNUZ, DType::F8E5M2, DType::F8E5M2FNUZ};
constexpr double infinity = std::numeric_limits<double>::infinity();

std::vector<std::byte> everyPattern(DType type) {
    std::vector<std::byte> bytes(info(type).byteSize() << info(type).bits);
    for (std::uint32_t bits = 0; bits < 1U << info(type).bits; ++bits) {
        std::memcpy(&bytes[bits * info(type).byteSize()], &bits, info(type).byteSize());
    }
    return bytes;
}

bool same(double a, double b) {
    return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

/// Rounds in the type's own unit at this magnitude, to nearest even, as if the exponent had no top.
double expectedCast(double value, const DTypeInfo& type, bool clamp) {
    if (std::isnan(value)) {
        return value;
    }
    const auto highest = static_cast<double>(type.highest());
    double rounded = value;
    if (std::isfinite(value) && value != 0) {
        const double unit =
            std::max(type.leastPositive(), std::ldexp(1.0, std::ilogb(value) - type.layout.mantissaBits));
        rounded = std::nearbyint(value / unit) * unit;
    }
    if (std::abs(rounded) > highest) {
        const bool saturates = clamp && (!std::isinf(value) || type.bits < 16);
        return saturates ? std::copysign(highest, value)
                         : std::copysign(type.hasInfinity() ? infinity : std::nan(""), value);
    }
    return rounded == 0 && type.layout.specials == Specials::NegativeZeroNan ? 0.0 : rounded;
}

/// Every value of the type, every tie between two, and the neighbours of both in T.
template <typename T>
std::vector<T> boundaries(DType type) {
    std::vector<double> points(representableValues(type).begin(), representableValues(type).end());
    const double last = 2 * points.back() - points[points.size() - 2];
    points.insert(points.begin(), -last);
    points.push_back(last);
    using Limits = std::numeric_limits<T>;
    std::vector<T> values{
        T{-0.0},       Limits::infinity(),  -Limits::infinity(), Limits::quiet_NaN(), Limits::signaling_NaN(),
        Limits::max(), Limits::denorm_min()};
    for (std::size_t i = 1; i < points.size(); ++i) {
        for (const double point : {points[i - 1], (points[i - 1] + points[i]) / 2}) {
            const auto near = static_cast<T>(std::clamp<double>(point, Limits::lowest(), Limits::max()));
            values.insert(values.end(),
                          {near, std::nextafter(near, Limits::max()), std::nextafter(near, Limits::lowest())});
        }
    }
    return values;
}

template <typename T>
void expectRoundsLikeTheDefinition(const std::vector<T>& values, DType type, bool clamp) {
    const std::size_t size = info(type).byteSize();
    std::vector<std::byte> first;
    forEveryTarget([&] {
        std::vector<std::byte> bytes(values.size() * size);
        kernels::narrow(values, type, bytes.data(), clamp);
        first = first.empty() ? bytes : first;
        EXPECT_EQ(std::memcmp(bytes.data(), first.data(), bytes.size()), 0) << nameOf(type);
    });
    for (std::size_t i = 0; i < values.size(); ++i) {
        std::uint32_t bits = 0;
        std::memcpy(&bits, &first[i * size], size);
        ASSERT_TRUE(same(valueOfBits(type, bits), expectedCast(values[i], info(type), clamp)))
            << nameOf(type) << " of " << values[i] << " gave " << bits;
    }
}

TEST(Widen, DecodesEveryPatternOnEveryTarget) {
    for (const DTypeInfo& type : allDTypes()) {
        if (!hasValues(type.type) || type.bits > 16) {
            continue;
        }
        const std::vector<std::byte> bytes = everyPattern(type.type);
        forEveryTarget([&] {
            std::vector<float> values(std::size_t{1} << type.bits);
            kernels::widen(type.type, bytes.data(), values);
            for (std::uint32_t bits = 0; bits < values.size(); ++bits) {
                ASSERT_TRUE(same(values[bits], valueOfBits(type.type, bits))) << type.name << " " << bits;
            }
        });
    }
}

TEST(LookUp, TakesTablesOfEverySize) {
    for (const std::uint32_t size : {1U, 16U, 17U, 70U, 256U, 300U}) {
        std::vector<float> table(size);
        std::iota(table.begin(), table.end(), 0.5F);
        std::vector<std::uint32_t> indexes(333);
        std::ranges::generate(indexes, [&, i = 0U]() mutable { return i++ * 11 % size; });
        forEveryTarget([&] {
            std::vector<float> values(indexes.size());
            kernels::lookUp(table, indexes.data(), values);
            for (std::size_t i = 0; i < values.size(); ++i) {
                ASSERT_EQ(values[i], table[indexes[i]]) << size;
            }
        });
    }
}

TEST(Narrow, RoundsEveryBoundaryOfFloats) {
    for (const DType type : narrowTypes) {
        expectRoundsLikeTheDefinition(boundaries<float>(type), type, false);
        expectRoundsLikeTheDefinition(boundaries<float>(type), type, true);
    }
}

TEST(Narrow, RoundsDoublesOnce) {
    for (const DType type : narrowTypes) {
        expectRoundsLikeTheDefinition(boundaries<double>(type), type, false);
        expectRoundsLikeTheDefinition(boundaries<double>(type), type, true);
    }
    const std::vector wide{1 + 0x1p-24, 1 + 0x1.0000001p-24, 1e39, -1e300, 1e-46, 0x1p-150, infinity};
    expectRoundsLikeTheDefinition(wide, DType::F32, false);
    expectRoundsLikeTheDefinition(wide, DType::F32, true);
}

TEST(Narrow, RoundsEverySixteenBitPattern) {
    for (const DType from : {DType::F16, DType::BF16}) {
        std::vector<float> values(65536);
        kernels::widen(from, everyPattern(from).data(), values);
        for (const DType to : narrowTypes) {
            expectRoundsLikeTheDefinition(values, to, false);
        }
    }
}

TEST(Narrow, SaturatesFourBitFloats) {
    std::vector<float> values = boundaries<float>(DType::F4E2M1);
    std::erase_if(values, [](float value) { return std::isnan(value); });
    expectRoundsLikeTheDefinition(values, DType::F4E2M1, true);
}

TEST(Narrow, KeepsANanWhoseSetBitsAreDropped) {
    const std::array bits{0x3E89CCD5U, 0x3F808000U, 0x3F818000U, 0x7F800001U, 0xFFFFFFFFU};
    forEveryTarget([&] {
        std::array<std::uint16_t, 5> out{};
        kernels::narrow(std::bit_cast<std::array<float, 5>>(bits), DType::BF16,
                        reinterpret_cast<std::byte*>(out.data()), false);
        EXPECT_EQ(out, (std::array<std::uint16_t, 5>{0x3E8A, 0x3F80, 0x3F82, 0x7FC0, 0xFFC0}));
    });
}

} // namespace
} // namespace ingot
