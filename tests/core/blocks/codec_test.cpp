#include "core/blocks/codec.h"
#include "core/blocks/importance.h"
#include "core/quant/mixes.h"
#include "tests/support/every_target.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <random>
#include <vector>

namespace ingot::blocks {
namespace {

using Values = std::vector<float>;
using Blocks = std::vector<std::byte>;

/// Three rows of this width are more than one batch, and not a whole number of them.
constexpr std::size_t cols = 768;
constexpr std::size_t count = 3 * cols;

/// Roughly normal, from integers alone, since the standard's distributions differ between libraries.
Values weights(unsigned seed, float deviation = 0.02F) {
    std::mt19937 random(seed);
    Values values(count);
    for (float& value : values) {
        int sum = -6 * 1023;
        for (int i = 0; i < 12; ++i) {
            sum += static_cast<int>(random() % 1024);
        }
        value = static_cast<float>(sum) / 1024 * deviation;
    }
    return values;
}

/// One column in sixteen counts a hundred times.
Values someImportance() {
    Values importance(cols, 0.3F);
    for (std::size_t i = 5; i < cols; i += 16) {
        importance[i] = 30;
    }
    return importance;
}

Blocks encode(const Codec& codec, const Values& values, const Values& importance = {}) {
    Blocks blocks(values.size() / codec.blockSize * codec.blockBytes);
    codec.encode(values, std::min(cols, values.size()), importance.empty() ? nullptr : importance.data(),
                 blocks.data());
    return blocks;
}

Values decode(const Codec& codec, const Blocks& blocks) {
    Values values(blocks.size() / codec.blockBytes * codec.blockSize);
    codec.decode(blocks.data(), values);
    return values;
}

struct Unpacked {
    Unpacked(const Codec& codec, const Blocks& blocks)
        : codes(count), scales(count / codec.groupSize), offsets(scales.size()) {
        codec.unpack(blocks.data(), codes, scales.data(), offsets.data());
    }

    std::vector<std::uint8_t> codes;
    Values scales;
    Values offsets;
};

/// The root mean square of the error, over that of the values.
double relativeError(const Values& values, const Values& decoded, const Values& importance = {}) {
    double error = 0;
    double total = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
        const double weight = importance.empty() ? 1 : importance[i % cols];
        error += weight * std::pow(double{values[i]} - decoded[i], 2);
        total += weight * std::pow(values[i], 2);
    }
    return std::sqrt(error / total);
}

double roundTripError(const Codec& codec, const Values& values) {
    return relativeError(values, decode(codec, encode(codec, values)));
}

bool allFinite(const Values& values) {
    return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

/// Groups that are constant, lopsided, vanishing, enormous or dominated by one value.
Values awkward() {
    Values values = weights(3);
    const auto change = [&](std::size_t group, auto how) {
        std::ranges::transform(std::span(values).subspan(32 * group, 32), &values[32 * group], how);
    };
    change(1, [](float value) { return std::copysign(0.0F, value); });
    change(9, [](float) { return 0.25F; });
    change(10, [](float) { return -0.25F; });
    change(17, [](float value) { return value + 1; });
    change(25, [](float value) { return value * 1e-38F; });
    change(33, [](float value) { return value * 1e36F; });
    change(41, [](float value) { return std::copysign(std::numeric_limits<float>::max(), value); });
    change(42, [](float) { return std::numeric_limits<float>::lowest(); });
    values[1600] = 1000;
    return values;
}

TEST(Codecs, CanWriteEveryTypeThatAMixNames) {
    for (const Mix& mix : allMixes()) {
        for (const std::string_view type : {mix.base, mix.fallback.empty() ? mix.base : mix.fallback}) {
            ASSERT_NE(findCodec(type), nullptr) << type;
            EXPECT_NE(findCodec(type)->encode, nullptr) << type;
            EXPECT_NE(findMix(type), nullptr) << type;
        }
    }
}

TEST(Codecs, AreFoundByNameAndByType) {
    EXPECT_EQ(allCodecs().size(), 27);
    for (const Codec& codec : allCodecs()) {
        EXPECT_EQ(findCodec(codec.name), &codec);
        EXPECT_EQ(findCodec(codec.ggmlType), &codec);
    }
    EXPECT_EQ(findCodec("f16"), nullptr);
    EXPECT_EQ(findCodec(4U), nullptr);
}

TEST(Codecs, DecodeAlikeOnEveryTarget) {
    std::mt19937 random(1);
    for (const Codec& codec : allCodecs()) {
        Blocks blocks(count / codec.blockSize * codec.blockBytes);
        std::ranges::generate(blocks, [&] { return static_cast<std::byte>(random()); });
        const Values expected = decode(codec, blocks);
        test::forEveryTarget([&] {
            EXPECT_TRUE(std::ranges::equal(decode(codec, blocks), expected, [](float a, float b) {
                return std::bit_cast<int>(a) == std::bit_cast<int>(b) || (std::isnan(a) && std::isnan(b));
            })) << codec.name;
        });
    }
}

/// The interop tests hold the other types to the gguf package, which cannot decode these.
TEST(Codecs, DecodeTheTypesThatHaveNoOracle) {
    const auto firstFour = [](std::string_view name, std::initializer_list<int> start) {
        const Codec& codec = *findCodec(name);
        Blocks block(codec.blockBytes);
        std::ranges::transform(start, block.begin(), [](int byte) { return static_cast<std::byte>(byte); });
        Values values = decode(codec, block);
        values.resize(4);
        return values;
    };
    // Each has a scale of 0.5.
    EXPECT_EQ(firstFour("q1_0", {0x00, 0x38, 0b1101}), (Values{0.5, -0.5, 0.5, 0.5}));
    EXPECT_EQ(firstFour("q2_0", {0x00, 0x38, 0b11100100}), (Values{-0.5, 0, 0.5, 1}));
    EXPECT_EQ(firstFour("q8_1", {0x00, 0x38, 0x12, 0x34, 1, 0xFF, 0x80, 127}), (Values{0.5, -0.5, -64, 63.5}));
    EXPECT_EQ(firstFour("q8_k", {0, 0, 0, 0x3F, 1, 0xFF, 0x80, 127}), (Values{0.5, -0.5, -64, 63.5}));
}

std::vector<std::string_view> writtenTypes() {
    std::vector<std::string_view> names;
    for (const Codec& codec : allCodecs()) {
        if (codec.encode) {
            names.push_back(codec.name);
        }
    }
    return names;
}

class Encoder : public testing::TestWithParam<std::string_view> {
protected:
    const Codec& codec = *findCodec(GetParam());
    const bool isTernary = codec.levels.size() == 3;
};

INSTANTIATE_TEST_SUITE_P(Blocks, Encoder, testing::ValuesIn(writtenTypes()),
                         [](const auto& info) { return std::string(info.param); });

TEST_P(Encoder, StaysWithinItsErrorBudget) {
    const std::map<std::string_view, double> budgets{
        {"q2_k", 0.267},   {"q3_k", 0.144},    {"q4_0", 0.0814},  {"q4_1", 0.0702}, {"q4_k", 0.0708},
        {"q5_0", 0.0411},  {"q5_1", 0.0334},   {"q5_k", 0.0344},  {"q6_k", 0.0164}, {"q8_0", 0.00513},
        {"iq4_nl", 0.074}, {"iq4_xs", 0.0748}, {"mxfp4", 0.1125}, {"tq1_0", 0.44},  {"tq2_0", 0.44}};
    for (const float deviation : {0.002F, 0.02F, 300.0F}) {
        EXPECT_LT(roundTripError(codec, weights(1, deviation)), budgets.at(codec.name)) << deviation;
    }
}

TEST_P(Encoder, SpendsItsPrecisionOnImportantColumns) {
    const Values values = weights(2);
    const Values importance = someImportance();
    EXPECT_LT(relativeError(values, decode(codec, encode(codec, values, importance)), importance),
              (codec.name == "mxfp4" || isTernary ? 1 : 0.97) *
                  relativeError(values, decode(codec, encode(codec, values)), importance));
}

TEST_P(Encoder, CopesWithAnImportanceOfZero) {
    const Values values = weights(2);
    EXPECT_LT(relativeError(values, decode(codec, encode(codec, values, Values(cols, 0)))),
              1.05 * roundTripError(codec, values));
}

TEST_P(Encoder, GivesTheSameBytesOnEveryTarget) {
    for (const Values& values : {weights(4), awkward(), decode(codec, encode(codec, weights(5)))}) {
        for (const Values& importance : {Values(), someImportance()}) {
            const Blocks expected = encode(codec, values, importance);
            test::forEveryTarget([&] { EXPECT_EQ(encode(codec, values, importance), expected); });
        }
    }
}

TEST_P(Encoder, MakesEachBlockFromItsOwnValues) {
    const Values values = awkward();
    const Values importance = someImportance();
    Blocks singly;
    for (std::size_t i = 0; i < count; i += codec.blockSize) {
        const auto slice = [&](const float* first) { return Values(first, first + codec.blockSize); };
        std::ranges::copy(encode(codec, slice(&values[i]), slice(&importance[i % cols])), std::back_inserter(singly));
    }
    EXPECT_EQ(singly, encode(codec, values, importance));
}

TEST_P(Encoder, ChoosesTheNearestLevel) {
    const Values values = weights(6);
    const Unpacked parts(codec, encode(codec, values));
    const auto usable = codec.levels.subspan(codec.name == "q8_0" ? 1 : 0);
    for (std::size_t i = 0; i < count; ++i) {
        const std::size_t group = i / codec.groupSize;
        const auto miss = [&](float level) {
            return std::abs((values[i] - parts.offsets[group]) / parts.scales[group] - level);
        };
        const float slack = codec.name.starts_with("iq4") ? 0.15F : 1e-4F;
        ASSERT_LE(miss(codec.levels[parts.codes[i]]), miss(std::ranges::min(usable, {}, miss)) + slack) << i;
    }
}

TEST_P(Encoder, TakesOtherCodesUnderTheSameScales) {
    Blocks blocks = encode(codec, weights(7));
    Unpacked parts(codec, blocks);
    std::mt19937 random(1);
    std::ranges::generate(parts.codes, [&] { return static_cast<std::uint8_t>(random() % codec.levels.size()); });
    codec.setCodes(parts.codes, blocks.data());
    EXPECT_EQ(Unpacked(codec, blocks).codes, parts.codes);
    const Values decoded = decode(codec, blocks);
    for (std::size_t i = 0; i < count; ++i) {
        const std::size_t group = i / codec.groupSize;
        ASSERT_EQ(decoded[i], parts.scales[group] * codec.levels[parts.codes[i]] + parts.offsets[group]) << i;
    }
}

TEST_P(Encoder, KeepsZerosConstantsAndLopsidedValues) {
    EXPECT_EQ(decode(codec, encode(codec, Values(count, 0))), Values(count, 0));
    for (const float constant : {0.25F, -0.25F}) {
        EXPECT_LT(roundTripError(codec, Values(count, constant)), 0.002) << constant;
        Values values = weights(8, 0.002F);
        std::ranges::for_each(values, [&](float& value) { value += constant; });
        EXPECT_LT(roundTripError(codec, values), 0.01) << constant;
    }
}

TEST_P(Encoder, TakesValuesOfAnyMagnitude) {
    for (int exponent = -140; exponent < 126; exponent += 5) {
        const Values values = weights(9, std::ldexp(1.0F, exponent));
        // An f16 scale has a least step, and a greatest value, past which the result need only beat zeros.
        const double leastStep = std::ldexp(1.0, -20 - exponent);
        EXPECT_LE(roundTripError(codec, values), exponent < 16 ? (isTernary ? 0.45 : 0.3) + leastStep : 1) << exponent;
    }
    EXPECT_TRUE(allFinite(decode(codec, encode(codec, awkward()))));
    EXPECT_TRUE(allFinite(decode(codec, encode(codec, awkward(), Values(cols, 3e38F)))));
}

TEST_P(Encoder, ConfinesNanAndInfToTheirBlocks) {
    Values values = weights(10);
    Values importance = someImportance();
    const Blocks clean = encode(codec, values, importance);
    const std::size_t blockSize = codec.blockSize;
    values[0] = std::bit_cast<float>(0x7FC07FFF);
    values[cols] = std::numeric_limits<float>::infinity();
    values[cols + blockSize - 1] = -values[cols];
    const auto theOthers = [&](Blocks blocks) {
        const std::size_t rowBytes = blocks.size() / 3;
        for (const std::size_t row : {0U, 1U}) {
            std::ranges::fill(std::span(blocks).subspan(row * rowBytes, rowBytes * blockSize / cols), std::byte{});
        }
        return blocks;
    };
    test::forEveryTarget([&] { EXPECT_EQ(theOthers(encode(codec, values, importance)), theOthers(clean)); });
}

/// What a plain quantizer writes: each group reaches the ends of its levels.
TEST_P(Encoder, GivesBackValuesThatLieOnItsGrid) {
    const bool hasOffsets = codec.levels.front() == 0 && codec.name != "mxfp4";
    const std::map<std::string_view, int> lastMultipliers{{"q2_k", 15}, {"q3_k", -32},  {"q4_k", 63},
                                                          {"q5_k", 63}, {"q6_k", -128}, {"iq4_xs", -32}};
    const int last = lastMultipliers.contains(codec.name) ? lastMultipliers.at(codec.name) : 1;
    const auto levels = codec.levels.subspan(codec.name == "q8_0" ? 1 : 0);
    std::mt19937 random(11);
    Values values;
    while (values.size() < 20 * count) {
        const float unit = std::ldexp(static_cast<float>(codec.name == "mxfp4" ? 1024 : 1024 + random() % 1024), -22);
        const float offsetUnit = hasOffsets ? -std::ldexp(static_cast<float>(1024 + random() % 1024), -21) : 0;
        for (std::size_t first = 0; first < codec.blockSize; first += codec.groupSize) {
            const auto multiplier = [&] {
                return static_cast<float>(first == 0 ? last : 1 + static_cast<int>(random() % (std::abs(last) - 1)));
            };
            const float scale = unit * multiplier();
            const float offset = offsetUnit * multiplier();
            values.insert(values.end(), {scale * levels.front() + offset, scale * levels.back() + offset});
            std::generate_n(std::back_inserter(values), codec.groupSize - 2,
                            [&] { return scale * levels[random() % levels.size()] + offset; });
        }
    }
    EXPECT_EQ(roundTripError(codec, values), 0);
    EXPECT_EQ(relativeError(values, decode(codec, encode(codec, values, someImportance()))), 0);
}

/// Weights that have learnt to answer great inputs with small values.
TEST(GuessedImportance, FindsTheColumnsOfGreatInputs) {
    const Values measured = someImportance();
    Values values;
    for (unsigned seed = 0; seed < 40; ++seed) {
        std::ranges::copy(weights(seed), std::back_inserter(values));
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
        values[i] /= measured[i % cols] > 1 ? 4.0F : 1.0F;
    }
    const Values guess = guessImportance(values, cols);
    for (std::size_t i = 0; i < cols; ++i) {
        EXPECT_TRUE(measured[i] > 1 ? guess[i] > 50 && guess[i] <= 100 : guess[i] >= 1 && guess[i] < 4) << i;
    }
    const Codec& codec = *findCodec("q4_k");
    const Blocks plain = encode(codec, values);
    Blocks guided(plain.size());
    codec.encodeByGuess(values, cols, guess.data(), guided.data());
    EXPECT_LT(relativeError(values, decode(codec, guided), measured),
              0.8 * relativeError(values, decode(codec, plain), measured));
}

TEST(GuessedImportance, IsEvenWithoutEvidence) {
    EXPECT_EQ(guessImportance(weights(1), cols), Values(cols, 1));
    EXPECT_EQ(guessImportance(Values(100 * cols, 0), cols), Values(cols, 1));
    EXPECT_EQ(guessImportance(Values(100 * cols, std::nanf("")), cols), Values(cols, 1));
}

TEST(Encoders, GiveBackAnyMxfp4) {
    const Codec& codec = *findCodec("mxfp4");
    std::mt19937 random(12);
    Blocks blocks;
    for (unsigned exponent = 0; exponent <= 252; ++exponent) {
        for (const unsigned mask : {0xFF, 0xDD, 0xBB, 0xAA, 0x99, 0x88}) {
            blocks.push_back(static_cast<std::byte>(exponent));
            std::generate_n(std::back_inserter(blocks), 16, [&] { return static_cast<std::byte>(random() & mask); });
        }
    }
    Values values = decode(codec, blocks);
    values.resize(values.size() + cols - values.size() % cols);
    EXPECT_EQ(decode(codec, encode(codec, values)), values);
}

/// As when weights that were quantized in groups of 128 are cut into blocks of 32.
TEST(Encoders, GiveBackIntegersThatFallShortOfTheLastLevel) {
    std::mt19937 random(13);
    Values values(count);
    for (std::size_t i = 0; i < count; ++i) {
        const int peak = 1 + static_cast<int>(i / 32 % 7);
        values[i] =
            0x1.234p-7F * static_cast<float>(i % 32 == 0 ? 1 : static_cast<int>(random() % (2 * peak + 1)) - peak);
    }
    for (const char* name : {"q4_0", "q5_0"}) {
        EXPECT_EQ(roundTripError(*findCodec(name), values), 0) << name;
    }
}

} // namespace
} // namespace ingot::blocks
