#include "core/analysis/patch.h"

#include "core/model/transposed.h"
#include "core/quant/cast.h"
#include "core/quant/quantize.h"
#include "tests/support/fixtures.h"

#include <gmock/gmock.h>

#include <cmath>

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::IsNan;

TEST(Patch, HoldsTheValueFurthestFromZeroOfEachCell) {
    constexpr std::uint64_t rows = 700;
    constexpr std::uint64_t cols = 900;
    const Tensor tensor = test::randomTensor("w", {2, rows, cols});
    const std::vector<float> values = test::valuesOf(tensor);
    const Slice slice{.tensor = &tensor, .firstRow = rows, .rows = rows, .cols = cols};
    const Sampling sampling{{13, 5, 680, 891}, 7, 16};

    std::vector<float> expected(sampling.rows() * sampling.cols());
    for (std::uint64_t row = 0; row < sampling.area.rows; ++row) {
        for (std::uint64_t col = 0; col < sampling.area.cols; ++col) {
            const float value = values[slice.indexOf(13 + row, 5 + col)];
            float& cell = expected[row / 7 * sampling.cols() + col / 16];
            cell = std::abs(value) > std::abs(cell) ? value : cell;
        }
    }
    EXPECT_EQ(samplePatches(slice, sampling).at(0).cells, expected);
}

TEST(Patch, ShowsNanButLeavesItOutOfTheProfiles) {
    const Tensor tensor = test::makeTensor("w", {2, 4}, {1, -2, INFINITY, NAN, 3, 0, -INFINITY, 4});
    const Slice slice{.tensor = &tensor, .rows = 2, .cols = 4};
    const Patch patch = samplePatches(slice, {slice.whole(), 1, 2}).at(0);
    EXPECT_THAT(patch.cells, ElementsAre(-2, IsNan(), 3, -INFINITY));
    EXPECT_THAT(patch.rowPeaks, ElementsAre(2, 3));
    EXPECT_THAT(patch.colPeaks, ElementsAre(3, 0));
    EXPECT_EQ(patch.peak, 3);
}

TEST(Patch, ComparesElementsBeforeItReducesThem) {
    const Tensor before = test::makeTensor("w", {4}, {8, 1, INFINITY, NAN});
    const Tensor after = test::makeTensor("w", {4}, {8, 1.5, INFINITY, NAN});
    const Slice slice{&before, &after, 0, 1, 4};
    EXPECT_THAT(samplePatches(slice, {slice.whole(), 1, 2}).at(2).cells, ElementsAre(0.5, 0));
    EXPECT_EQ(findExtreme(slice), 1);
}

TEST(Patch, FindsTheExtremeOfTheWholeTensorInAnyView) {
    std::vector<float> values = test::randomValues(600'000);
    values[599'001] = -3;
    const Tensor tensor = test::makeTensor("w", {6, 100, 1000}, values);
    for (const std::uint64_t cols : {1000UL, 100'000UL, 600'000UL}) {
        EXPECT_EQ(findExtreme({.tensor = &tensor, .rows = 1, .cols = cols}), 599'001);
    }
}

TEST(Patch, ReadsValuesWithTheirBits) {
    const Tensor before = test::makeTensor("w", {2, 2}, {0, 0, 0, 1.001953125F});
    const Tensor after = castTensor(before, DType::BF16);
    const auto layers = readElements({&before, &after, 0, 2, 2}, {1, 1, 1, 1});
    EXPECT_THAT(layers[0], ElementsAre(testing::FieldsAre(1.001953125, 0x3F804000)));
    EXPECT_THAT(layers[1], ElementsAre(testing::FieldsAre(1, 0x3F80)));
    EXPECT_EQ(layers[2][0].value, -0.001953125);
}

TEST(Patch, KnowsTheBlocksAndLevelsOfATransposedWeight) {
    Tensor weight{.name = "w", .shape = {64, 8}, .dtype = DType::I8};
    const Encoding layout{.rows = 8, .cols = 64, .blockCols = 32, .codes = {.dtype = DType::I8}};
    const Encoding encoding =
        transposed(quantize(test::randomTensor("w", {8, 64}), layout, {Scheme::parse("int8:g32")}));
    weight.quantized = std::make_shared<Quantized>(Quantized{.encoding = encoding});

    EXPECT_THAT(*scaleBlock(weight, 8), testing::FieldsAre(0, 0, 32, 1));
    EXPECT_FALSE(scaleBlock(weight, 512));
    for (std::uint64_t index = 0; const float value : test::valuesOf(weight)) {
        EXPECT_THAT(levelsAt(weight, index++), testing::Contains(testing::DoubleNear(value, 1e-8)));
    }
}

} // namespace
} // namespace ingot
