#include "core/analysis/preview.h"
#include "core/analysis/statistics.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/quant/cast.h"
#include "tests/support/fixtures.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot {
namespace {

using namespace test;

constexpr float infinity = std::numeric_limits<float>::infinity();

double total(const Distribution& distribution) {
    const std::vector<double> bins = distribution.histogram(distribution.low(), distribution.high(), 37);
    return std::reduce(bins.begin(), bins.end());
}

TEST(Statistics, QuantilesAreExactForEveryWidthAndSize) {
    for (const DType type : {DType::F8E5M2, DType::BF16, DType::F32, DType::F64}) {
        for (const std::uint64_t count : {100UL, 70'001UL}) {
            std::vector<float> input = randomValues(count);
            std::ranges::copy(std::array{NAN, infinity, -infinity, -0.0F, 0.0F, -3e4F}, input.begin());
            const Tensor tensor = makeTensor("w", {count}, input, type);
            std::vector<float> sorted = valuesOf(tensor);
            std::erase_if(sorted, [](float value) { return !std::isfinite(value); });
            std::ranges::sort(sorted);

            const Statistics found = describe(tensor);
            for (std::size_t i = 0; i < quantileLevels.size(); ++i) {
                EXPECT_EQ(found.quantiles[i],
                          sorted[static_cast<std::size_t>(quantileLevels[i] * static_cast<double>(count - 4))]);
            }
            EXPECT_EQ(std::tuple(found.summary.nan, found.summary.inf, found.summary.min),
                      std::tuple(1, 2, sorted.front()));
            EXPECT_EQ(found.summary.zeros, std::ranges::count(sorted, 0.0F));
            EXPECT_NEAR(found.summary.std, summarize(tensor).std, 1e-9);
            EXPECT_NEAR(total(found.distribution), static_cast<double>(count - 3), 1e-6);
        }
    }
}

TEST(Statistics, HaveNoRangeWithoutFiniteValues) {
    for (const std::uint64_t count : {0UL, 5000UL}) {
        const Statistics found = describe(makeTensor("w", {count}, std::vector<float>(count, NAN)));
        EXPECT_EQ(found.summary.nan, count);
        EXPECT_TRUE(std::isnan(found.summary.min) && std::isnan(found.quantiles[3]) && found.distribution.empty());
    }
}

TEST(Statistics, KeepASmallSpreadAroundALargeMean) {
    const Summary summary = summarize(makeTensor("w", {4}, {1e7F, 1e7F + 1, 1e7F, 1e7F + 1}));
    EXPECT_EQ(summary.std, 0.5);
    EXPECT_EQ(summarize(rawTensor<double>("w", {2}, DType::F64, {1e308, -1e308})).std, 1e308);
}

TEST(Preview, CountsWhatACastLoses) {
    const Tensor before = makeTensor("w", {6}, {448, 464, 465, -1000, 1e-9F, 1});
    const Tensor after = castTensor(before, DType::F8E4M3FN, true);
    const Preview found = preview(std::array{TensorPair{&before, &after}, TensorPair{&before, &before}});
    EXPECT_EQ(std::tuple(found.total.clipped, found.total.flushed, found.total.maxAbsError), std::tuple(2, 1, 552));
    EXPECT_TRUE(found.each[1].identical());
    EXPECT_NEAR(total(found.before) + total(found.after) + total(found.error), 36, 1e-9);
}

TEST(Compare, TellsApartWhatHasNoError) {
    const Tensor nan = makeTensor("w", {2}, {NAN, infinity});
    EXPECT_TRUE(compare(nan, nan).identical());
    EXPECT_EQ(compare(nan, makeTensor("w", {2}, {1, -infinity})).mismatched, 2);
    const auto large = [](std::int64_t last) {
        return rawTensor<std::int64_t>("w", {1}, DType::I64, {(std::int64_t{1} << 60) + last});
    };
    EXPECT_FALSE(compare(large(0), large(1)).identical());
}

TEST(Job, StopsWorkAndPassesOnErrors) {
    EXPECT_THROW(
        parallelFor(100,
                    [](std::size_t i) { parallelFor(3, [=](std::size_t) { i == 57 ? fail("broken") : void(); }); }),
        Error);
    Job job;
    const Job::Scope scope(job);
    const Tensor tensor = randomTensor("w", {1000});
    summarize(tensor);
    EXPECT_EQ(job.done(), 1000);
    job.cancel();
    EXPECT_THROW(summarize(tensor), Cancelled);
}

} // namespace
} // namespace ingot
