#include "core/convert/budget.h"
#include "core/convert/demo_model.h"
#include "core/convert/export_size.h"
#include "core/convert/trials.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "tests/support/fixtures.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <future>
#include <numeric>

namespace ingot {
namespace {

class Meter : public testing::Test {
protected:
    Meter() { std::iota(all.begin(), all.end(), 0); }

    static CheckpointPtr open(const fs::path& folder) {
        writeDemoModel(folder);
        return openCheckpoint(folder);
    }

    test::TempDir dir;
    Converter converter{open(dir / "sample")};
    std::vector<std::size_t> all = std::vector<std::size_t>(converter.source()->tensors.size());
    ErrorMeter meter;
};

TEST_F(Meter, MeasuresOnceWhatManyAskForAtOnce) {
    const Outcome outcome = converter.applyChecked({.rules = {{.scheme = Scheme::parse("nvfp4")}}});
    std::array<std::future<std::vector<Reading>>, 4> askers;
    std::ranges::generate(askers, [&] { return std::async([&] { return meter.measure(outcome, all); }); });
    const std::vector<std::optional<Difference>> expected = measureErrors(outcome);
    for (auto& asker : askers) {
        const std::vector<Reading> readings = asker.get();
        for (const std::size_t i : all) {
            EXPECT_EQ(readings[i].error.noise, expected[i].value_or(Difference()).noise);
            EXPECT_EQ(readings[i].bytes, outcome.after[i]->storedSize());
        }
    }
    EXPECT_EQ(meter.measurements(), outcome.convertedCount());
}

TEST(Gauging, JudgesALargeTensorFromAPartOfIt) {
    const test::TempDir dir;
    const CheckpointPtr model =
        openCheckpoint(test::writeSafetensors(dir / "m.safetensors", {test::randomTensor("up.weight", {2048, 1024})}));
    const Conversion conversion = Converter(model).decideChecked({.rules = {{.scheme = Scheme::parse("int4:g32")}}});
    const std::array<std::size_t, 1> only{};

    ErrorMeter meter;
    const Difference gauged = meter.gauge(conversion, only).front().error;
    const Difference whole = meter.measure(conversion, only).front().error;
    EXPECT_NE(gauged.noise, whole.noise);
    EXPECT_NEAR(gauged.noise, whole.noise, whole.noise / 100);
    EXPECT_EQ(gauged.count, whole.count);
    // The window and the command line must come to the same plan, whatever was looked at before.
    EXPECT_EQ(meter.gauge(conversion, only).front().error.noise, gauged.noise);
}

TEST_F(Meter, GoesOnWhereACancelledMeasurementStopped) {
    const Conversion conversion = converter.decideChecked({.rules = {{.scheme = Scheme::parse("int8")}}});
    {
        Job job;
        const Job::Scope scope(job);
        EXPECT_THROW(meter.measure(conversion, all, [&](std::size_t, const Difference&) { job.cancel(); }), Cancelled);
    }
    meter.measure(conversion, all);
    EXPECT_EQ(meter.measurements(), conversion.convertedCount());
}

TEST_F(Meter, EstimatesEverySchemeBeforeItMeasuresAny) {
    for (const char* target : {"transformers", "llama.cpp"}) {
        std::map<std::string, Trial> estimates;
        const std::uint64_t before = meter.measurements();
        const auto note = [&](const std::vector<Trial>& trials) {
            for (const Trial& trial : meter.measurements() == before ? trials : std::vector<Trial>()) {
                estimates[trial.rule.effect()] = trial;
            }
        };
        for (const Trial& trial : trySchemes(converter, meter, {.target = target}, all, note)) {
            const Trial& estimate = estimates.at(trial.rule.effect());
            EXPECT_TRUE(estimate.isEstimate && !trial.isEstimate);
            EXPECT_EQ(estimate.bytes, trial.bytes);
            if (trial.rule.scheme) {
                EXPECT_NEAR(estimate.difference.sqnrDb(), trial.difference.sqnrDb(), 3) << trial.rule.effect();
            }
        }
    }
}

TEST_F(Meter, RefinesABudgetIntoTheOneThatIsMeasured) {
    std::vector<BudgetCurve> estimates;
    const BudgetCurve refined =
        BudgetCurve::refine(converter, meter, {}, {}, [&](const BudgetCurve& curve) { estimates.push_back(curve); });
    constexpr std::uint64_t budget = 5'500'000;
    ASSERT_FALSE(estimates.empty());
    EXPECT_TRUE(estimates.front().isEstimate());
    EXPECT_FALSE(refined.isEstimate());
    EXPECT_EQ(refined.planFor(budget), BudgetCurve(converter, {}).planFor(budget));
}

TEST(ExportSize, OfVeryManyTensorsIsALittleOverTheExactOne) {
    const test::TempDir dir;
    std::vector<Tensor> tensors(21'000, test::randomTensor("", {16, 128}, DType::BF16));
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        tensors[i].name = fmt::format("model.layers.{}.mlp.experts.{}.down_proj.weight", i / 256, i % 256);
    }
    const Converter converter(openCheckpoint(test::writeSafetensors(dir / "m.safetensors", tensors)));
    const Plan plan{.rules = {{.scheme = Scheme::parse("int8")}}};
    const ExportSize size = exportSizeOf(converter.decideUnchecked(plan));
    const std::uint64_t exact = converter.applyUnchecked(plan).layOut({}).modelSize();
    EXPECT_FALSE(size.isLaidOut);
    EXPECT_GE(size.bytes, exact);
    EXPECT_LE(size.bytes, exact + exact / 50);
}

} // namespace
} // namespace ingot
