#include "core/quant/quantize.h"

#include "core/analysis/compare.h"
#include "core/formats/safetensors/layouts/compressed_tensors.h"
#include "core/model/transposed.h"
#include "core/model/values.h"
#include "tests/support/every_target.h"
#include "tests/support/expect_error.h"
#include "tests/support/fixtures.h"

#include <rapidcheck/gtest.h>

#include <cmath>

namespace ingot {
namespace {

using namespace test;

Tensor quantized(const Tensor& source, std::string_view scheme, Fit fit = Fit::MinMax, DType floatType = DType::BF16) {
    return safetensors::toCompressedTensors(source, floatType, {.scheme = Scheme::parse(scheme), .fit = fit});
}

std::string bytesOf(const Tensor& tensor) {
    std::string bytes;
    for (const Tensor& part : tensor.parts()) {
        bytes += part.bytes.toString();
    }
    return bytes;
}

/// The least SQNR that each scheme must reach on normal values.
std::vector<std::pair<std::string, double>> errorBudgets() {
    return {{"int8", 42},
            {"int8:g32", 45},
            {"int8:asym", 43},
            {"fp8", 31},
            {"fp8:tensor", 31},
            {"fp8:block128", 31},
            {"int4", 18.7},
            {"int4:g32", 20.4},
            {"int4:g32:asym", 21.5},
            {"int4:channel", 17.5},
            {"nvfp4", 20},
            {"mxfp4", 18.5}};
}

TEST(Scheme, ReadsBackItsOwnName) {
    for (const auto& [spelling, budget] : errorBudgets()) {
        EXPECT_EQ(Scheme::parse(Scheme::parse(spelling).name()), Scheme::parse(spelling));
    }
    EXPECT_EQ(Scheme::parse("INT4:asym:G128").name(), "int4:g128:asym");
    EXPECT_EQ(Scheme::parse("INT4:asym").name(), "int4:asym");
    for (const char* bad :
         {"", "int3", "int4:g0", "int4:g12", "int4:", "fp8:asym", "fp8:g32", "nvfp4:g32", "int4:tensor"}) {
        EXPECT_THROW(Scheme::parse(bad), Error) << bad;
    }
}

TEST(Quantize, StaysWithinEachSchemesErrorBudget) {
    const Tensor source = randomTensor("l.weight", {640, 256});
    for (const auto& [scheme, budget] : errorBudgets()) {
        const Difference plain = compare(source, quantized(source, scheme));
        EXPECT_GT(plain.sqnrDb(), budget) << scheme;
        EXPECT_LE(compare(source, quantized(source, scheme, Fit::Search)).noise, plain.noise) << scheme;
    }
}

TEST(Quantize, GivesTheSameBytesOnEveryTarget) {
    const Tensor source = randomTensor("l.weight", {136, 256}, DType::BF16);
    for (const auto& entry : errorBudgets()) {
        for (const Fit fit : {Fit::MinMax, Fit::Search}) {
            const std::string expected = bytesOf(quantized(source, entry.first, fit));
            forEveryTarget(
                [&] { EXPECT_TRUE(bytesOf(quantized(source, entry.first, fit)) == expected) << entry.first; });
        }
    }
}

TEST(Quantize, LeavesABlockOfZerosAsZeros) {
    std::vector<float> values = randomValues(std::size_t{256} * 256);
    std::fill_n(values.begin(), 128 * 256, 0.0F);
    for (const std::vector<float>& input : {values, std::vector<float>(values.size())}) {
        for (const auto& [scheme, budget] : errorBudgets()) {
            const Tensor result = quantized(makeTensor("l.weight", {256, 256}, input), scheme, Fit::Search, DType::F16);
            const std::vector<float> decoded = valuesOf(result);
            EXPECT_EQ(std::count(decoded.begin(), decoded.begin() + 128L * 256, 0.0F), 128 * 256) << scheme;
            for (const Tensor& part : result.parts()) {
                EXPECT_FALSE(measureExtent(part).hasNan || measureExtent(part).hasInfinity) << scheme;
            }
        }
    }
}

TEST(Quantize, DoesNotClipWhenScalesAreSubnormal) {
    const Tensor source = makeTensor("l.weight", {64, 256}, randomValues(std::size_t{64} * 256, 1, 3e-6F));
    const Difference difference = compare(source, quantized(source, "int8", Fit::MinMax, DType::F16));
    EXPECT_EQ(difference.clipped, 0);
    EXPECT_GT(difference.sqnrDb(), 35);
}

TEST(Quantize, GivesAConvolutionOfOneChannelOneScale) {
    const Tensor source = randomTensor("w", {300, 1, 3});
    Encoding layout{.codes = {.dtype = DType::I8}};
    layout.scaleAlong(source.shape, 1);
    const Encoding encoding = quantize(source, layout, {.scheme = Scheme::parse("int8")});
    const Difference difference = compare(source, withQuantized(source, DType::I8, {.encoding = encoding}));
    EXPECT_LE(difference.maxAbsError, measureExtent(source).magnitude() / 255 * 1.001);
}

/// Quantizes along any axis of any shape, and checks each value against its own block's extreme.
RC_GTEST_PROP(Quantize, KeepsEveryValueWithinHalfAStep, ()) {
    const auto shape = *rc::gen::container<Shape>(
        *rc::gen::inRange<std::size_t>(1, 4),
        rc::gen::weightedOneOf<std::uint64_t>(
            {{1, rc::gen::just<std::uint64_t>(1)}, {3, rc::gen::inRange<std::uint64_t>(1, 40)}}));
    const auto axis = *rc::gen::inRange<std::size_t>(0, shape.size());
    const auto block = *rc::gen::element<std::uint64_t>(0, 8, 16);
    const bool isNarrow = *rc::gen::arbitrary<bool>();
    const Tensor source = randomTensor("w", shape);

    Encoding layout{.codes = {.dtype = isNarrow ? DType::I4 : DType::I8}};
    layout.scaleAlong(shape, axis, block);
    const Scheme scheme = Scheme::parse(isNarrow ? "int4" : "int8");
    const Encoding encoding = quantize(source, layout, {.scheme = scheme});
    encoding.validate();
    const std::vector<float> before = valuesOf(source);
    const std::vector<float> after = valuesOf(withQuantized(source, scheme.element(), {.encoding = encoding}));

    const std::uint64_t inner = *checkedCount(std::span(shape).subspan(axis + 1));
    const auto blockOf = [&](std::uint64_t i) {
        const std::uint64_t along = i / inner % shape[axis];
        return block == 0 ? along : i - along % block * inner;
    };
    std::map<std::uint64_t, float> largest;
    for (std::size_t i = 0; i < before.size(); ++i) {
        largest[blockOf(i)] = std::max(largest[blockOf(i)], std::abs(before[i]));
    }
    for (std::size_t i = 0; i < before.size(); ++i) {
        RC_ASSERT(std::abs(after[i] - before[i]) <= largest[blockOf(i)] / (isNarrow ? 15 : 255) * 1.001F);
    }
}

Encoding inGroups(std::uint64_t height, std::uint64_t width, const Scheme& scheme) {
    const int bits = info(scheme.element()).bits;
    const Grid grid{.dtype = bits == 4 ? DType::U4 : DType::U8, .bias = -static_cast<float>(1 << (bits - 1))};
    Encoding layout{.rows = height, .cols = width, .blockCols = scheme.size, .codes = grid};
    layout.codes.pitch = roundUp(width, scheme.size);
    if (scheme.asymmetric) {
        layout.zeros = grid;
        layout.zeros->packing = Packing::DownWords;
    }
    return layout;
}

/// The preview decodes the logical form, and the export copies the stored one.
void expectOneWeightBothWays(const Shape& shape, const QuantizeOptions& options) {
    const Tensor source = randomTensor("w", shape);
    const auto [logical, stored] = quantizeTransposed(source, inGroups(shape[1], shape[0], options.scheme), options);
    stored.validate();
    Encoding asRead = stored;
    for (Grid* grid : {&asRead.codes, &asRead.scales}) {
        grid->bytes = Bytes::fromString(grid->bytes.toString());
    }
    const Tensor previewed = withQuantized(source, options.scheme.element(), {.encoding = logical});
    EXPECT_TRUE(compare(previewed, withQuantized(source, options.scheme.element(), {.encoding = transposed(asRead)}))
                    .identical());
    EXPECT_GT(compare(source, previewed).sqnrDb(), 12);
}

RC_GTEST_PROP(Quantize, StoresTransposedWhatItPreviews, ()) {
    const Shape shape{*rc::gen::inRange<std::uint64_t>(1, 600), *rc::gen::inRange<std::uint64_t>(1, 70)};
    const auto* scheme = *rc::gen::element<const char*>("int4:g16", "int4:g32:asym", "int4:g256:asym", "int8:g64");
    expectOneWeightBothWays(
        shape,
        {.scheme = Scheme::parse(scheme), .fit = *rc::gen::element(Fit::MinMax, Fit::Search), .signedScales = true});
}

TEST(Quantize, StoresTransposedWhatItPreviewsOfAWeightTooWideForOneBand) {
    expectOneWeightBothWays({300, 9001}, {.scheme = Scheme::parse("int4:g256:asym")});
}

/// An encoding as a reader would give it, of a weight that is stored transposed.
Tensor readTransposed(const Shape& shape, bool shufflesGroups) {
    const Scheme scheme = Scheme::parse("int4:g32:asym");
    Encoding layout = inGroups(shape[1], shape[0], scheme);
    layout.zeros->packing = Packing::LowFirst;
    layout.zeros->pitch = roundUp(layout.scaleCols(), 2);
    Quantized stored{.encoding = quantize(randomTensor("w", {shape[1], shape[0]}), layout, {.scheme = scheme}),
                     .isStoredTransposed = true};
    for (Grid* grid : {&stored.encoding.codes, &stored.encoding.scales, &*stored.encoding.zeros}) {
        grid->bytes = Bytes::fromString(grid->bytes.toString());
    }
    for (std::uint32_t col = 0; shufflesGroups && col < shape[0]; ++col) {
        stored.encoding.blockOfCol.push_back(static_cast<std::uint32_t>(col % layout.scaleCols()));
    }
    stored.acceptStored();
    return withQuantized({.name = "w", .shape = shape}, DType::I4, stored);
}

TEST(Transposed, HasTheStoredValuesAndQuantizesAsTheyDo) {
    const Shape shape{90, 4200};
    for (const bool shufflesGroups : {false, true}) {
        const Tensor weight = readTransposed(shape, shufflesGroups);
        const std::vector<float> values = valuesOf(weight);
        const std::vector<float> stored = valuesOf(inStoredOrder(weight));
        for (std::size_t i = 0; i < values.size(); ++i) {
            ASSERT_EQ(values[i], stored[i % shape[1] * shape[0] + i / shape[1]]);
        }
        const QuantizeOptions options{.scheme = Scheme::parse("int4:g16")};
        const auto codesOf = [&](const Tensor& source) {
            return quantizeTransposed(source, inGroups(shape[1], shape[0], options.scheme), options).stored.codes.bytes;
        };
        EXPECT_TRUE(codesOf(weight).holdsSameAs(codesOf(makeTensor("w", shape, values))));
    }
}

RC_GTEST_PROP(Decode, ReadsAnyRectangleAsTheWholeDoes, ()) {
    const auto rows = *rc::gen::inRange<std::uint64_t>(1, 50);
    const auto cols = *rc::gen::inRange<std::uint64_t>(1, 50);
    const bool isTransposed = *rc::gen::arbitrary<bool>();
    const Tensor source = randomTensor("w", {rows, cols});
    const QuantizeOptions options{.scheme = Scheme::parse("int4:g8:asym")};
    const Encoding encoding =
        isTransposed ? transposed(quantizeTransposed(source, inGroups(cols, rows, options.scheme), options).stored)
                     : quantize(source, inGroups(rows, cols, options.scheme), options);
    const Tensor tensor = withQuantized(source, DType::I4, {.encoding = encoding});
    RC_ASSERT(compare(source, tensor).sqnrDb() > 15);

    Rect rect{*rc::gen::inRange<std::uint64_t>(0, rows), *rc::gen::inRange<std::uint64_t>(0, cols)};
    rect.rows = *rc::gen::inRange<std::uint64_t>(1, rows - rect.row + 1);
    rect.cols = *rc::gen::inRange<std::uint64_t>(1, cols - rect.col + 1);
    std::vector<float> part(rect.count());
    readValues(tensor, cols, rect, part);
    const std::vector<float> whole = valuesOf(tensor);
    for (std::size_t i = 0; i < part.size(); ++i) {
        RC_ASSERT(part[i] == whole[(rect.row + i / rect.cols) * cols + rect.col + i % rect.cols]);
    }
}

} // namespace
} // namespace ingot
