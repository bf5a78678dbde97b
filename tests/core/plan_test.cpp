#include "core/convert/budget.h"
#include "core/convert/command.h"
#include "core/convert/demo_model.h"
#include "core/convert/export.h"
#include "core/convert/recipe.h"
#include "core/convert/selection.h"
#include "core/convert/trials.h"
#include "core/formats/registry.h"
#include "core/io/glob.h"
#include "core/io/job.h"
#include "core/io/system.h"
#include "core/targets/registry.h"
#include "tests/support/expect_error.h"
#include "tests/support/fixtures.h"

#include <gmock/gmock.h>

namespace ingot {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;

class Sample : public testing::Test {
protected:
    static CheckpointPtr open(const fs::path& folder) {
        writeDemoModel(folder);
        return openCheckpoint(folder);
    }

    [[nodiscard]] std::size_t indexOf(std::string_view name) const { return source->find(name)->id; }

    TempDir dir;
    CheckpointPtr source = open(dir / "sample");
    Converter converter{source};
};

TEST_F(Sample, LetsTheLastRuleWinAndKeepsAnEarlierCast) {
    const Outcome outcome =
        converter.applyUnchecked({.rules = {{.cast = DType::F16},
                                            {.scheme = Scheme::parse("int8")},
                                            {.action = Rule::Action::Keep, .only = {"*.o_proj.*"}},
                                            {.action = Rule::Action::Drop, .only = {"model.norm.weight"}}}});
    EXPECT_EQ(outcome.after[indexOf("model.layers.0.mlp.up_proj.weight")]->typeLabel(), "int8");
    EXPECT_EQ(outcome.after[indexOf("model.embed_tokens.weight")]->typeLabel(), "f16");
    EXPECT_EQ(outcome.after[indexOf("model.layers.0.self_attn.o_proj.weight")]->typeLabel(), "bf16");
    EXPECT_EQ(outcome.after[indexOf("model.norm.weight")], nullptr);
}

TEST_F(Sample, GivesAFusedGroupTheMostBitsAndThenTheLastRule) {
    const auto schemeOfV = [&](const char* ofQ, const char* ofK) {
        const Plan plan{.rules = {{.only = {"*q_proj*"}, .scheme = Scheme::parse(ofQ)},
                                  {.only = {"*k_proj*"}, .scheme = Scheme::parse(ofK)}}};
        return converter.applyUnchecked(plan).after[indexOf("model.layers.0.self_attn.v_proj.weight")]->typeLabel();
    };
    EXPECT_EQ(schemeOfV("int8", "int4"), "int8");
    EXPECT_EQ(schemeOfV("int4:g32", "int4:g64"), "int4:g64");
    EXPECT_EQ(schemeOfV("int4:g64", "int4:g32"), "int4:g32");
}

TEST(Budget, DoesNotQuantizeWeightsThatTheirEntriesOutweigh) {
    const TempDir dir;
    std::vector<Tensor> tensors{randomTensor("layers.0.large.weight", {64, 128}, DType::BF16)};
    for (int i = 0; i < 200; ++i) {
        tensors.push_back(randomTensor(fmt::format("layers.{}.small.weight", i), {2, 32}, DType::BF16));
    }
    const Converter converter(openCheckpoint(writeSafetensors(dir / "m.safetensors", tensors)));
    const BudgetCurve curve(converter, {});
    const std::uint64_t plain = converter.applyUnchecked({}).layOut({}).modelSize();
    EXPECT_EQ(converter.applyUnchecked(curve.planFor(plain - 1)).convertedCount(), 1);
    EXPECT_EQ(converter.applyUnchecked(curve.planFor(plain)).convertedCount(), 0);
}

TEST_F(Sample, NamesASelectionByShortExactGlobs) {
    const auto globsOf = [&](const std::vector<std::string>& only) {
        const std::vector<bool> selected = select(*source, only);
        std::vector<std::size_t> indexes;
        for (std::size_t i = 0; i < selected.size(); ++i) {
            indexes.insert(indexes.end(), selected[i] ? 1 : 0, i);
        }
        std::vector<std::string> globs = globsFor(*source, indexes);
        EXPECT_EQ(select(*source, globs), selected);
        return globs;
    };
    EXPECT_THAT(globsOf({"*q_proj*"}), ElementsAre("model.layers.*.self_attn.q_proj.weight"));
    EXPECT_THAT(globsOf({"*.3.mlp*"}), ElementsAre("model.layers.3.mlp.*"));
    EXPECT_EQ(globsOf({"*.[12].*q_proj*"}).size(), 2);
    EXPECT_TRUE(globsOf({"*"}).empty());
    EXPECT_TRUE(globMatches(globEscape("a[0]*\\"), "a[0]*\\"));
}

TEST_F(Sample, FitsEveryBudgetClosely) {
    const BudgetCurve curve(converter, {});
    const std::uint64_t least = curve.points().front().bytes;
    const std::uint64_t most = source->storedSize();
    double noise = std::numeric_limits<double>::infinity();
    for (std::uint64_t step = 0; step <= 4; ++step) {
        const std::uint64_t budget = least + (most - least) * step / 4;
        const Outcome outcome = converter.applyChecked(curve.planFor(budget));
        EXPECT_LE(outcome.layOut({}).modelSize(), budget);
        EXPECT_GE(outcome.layOut({}).modelSize(), budget * 9 / 10);
        Difference total;
        for (const std::optional<Difference>& error : measureErrors(outcome)) {
            total.merge(error.value_or(Difference()));
        }
        EXPECT_LT(total.noise, std::exchange(noise, total.noise));
    }
    EXPECT_THAT(errorOf([&] { (void)curve.planFor(least - 1); }), HasSubstr(std::to_string(least)));
}

TEST_F(Sample, TriesSchemesSideBySide) {
    ErrorMeter meter;
    const std::vector<Trial> trials =
        trySchemes(converter, meter, {}, std::array{indexOf("model.layers.0.mlp.up_proj.weight")}, [](const auto&) {});
    EXPECT_EQ(trials.front().rule.effect(), "f16");
    EXPECT_EQ(trials.back().rule.effect(), "int4:g128");
    EXPECT_NEAR(trials.back().bitsPerWeight, 4.125, 0.001);
}

/// Zeros, whose reading cancels the job once a folder holds something new.
class Canceller final : public ByteSource {
public:
    Canceller(Job& job, fs::path folder) : job_(job), folder_(std::move(folder)) {}

    [[nodiscard]] std::uint64_t size() const override { return std::uint64_t{64} << 20; }
    void read(std::uint64_t /*offset*/, std::span<std::byte> out) const override {
        std::ranges::fill(out, std::byte{0});
        if (std::distance(fs::directory_iterator(folder_), {}) > 1) {
            job_.cancel();
        }
    }

private:
    Job& job_;
    fs::path folder_;
};

TEST_F(Sample, LeavesNothingBehindWhenCancelledWhileWriting) {
    Job job;
    const Job::Scope scope(job);
    const auto model = std::make_shared<Checkpoint>(*source);
    Tensor& tensor = model->tensors.front();
    tensor.bytes = Bytes(std::make_shared<Canceller>(job, dir.path()));
    tensor.shape = {tensor.bytes.size() / byteCount(tensor.dtype, 1)};
    EXPECT_THROW(exportCheckpoint(Converter(model), {}, dir / "out", false), Cancelled);
    EXPECT_EQ(std::distance(fs::directory_iterator(dir.path()), {}), 1);
}

Plan fullPlan() {
    return {.rules = {{.only = {"*.mlp.*"},
                       .except = {"*.0.*"},
                       .cast = DType::BF16,
                       .scheme = Scheme::parse("int4:g32:asym"),
                       .fit = Fit::Search,
                       .clamp = true},
                      {.action = Rule::Action::Drop, .only = {"it's"}}},
            .target = "transformers",
            .renames = {{"model.", ""}},
            .metadata = {{"old", std::nullopt}, {"note", "a b"}},
            .shardSize = 5'000'000'000};
}

TEST(Recipe, OpensVersionOne) {
    EXPECT_EQ(loadRecipe("fixtures/recipe-1.json"), fullPlan());
    EXPECT_EQ(fromRecipe(toRecipe(fullPlan())), fullPlan());
}

TEST(Recipe, RefusesWhatItWouldMisread) {
    EXPECT_THAT(errorOf([] { fromRecipe(R"({"ingot_recipe": 2})"); }), HasSubstr("newer"));
    EXPECT_THAT(errorOf([] { fromRecipe(R"({"model_type": "llama"})"); }), HasSubstr("not a recipe"));
    EXPECT_THAT(errorOf([] { fromRecipe(R"({"ingot_recipe": 1, "rules": [{"onyl": []}]})"); }), HasSubstr("onyl"));
    EXPECT_THAT(errorOf([] { fromRecipe(R"({"ingot_recipe": 1, "rules": [{"only": "a"}]})"); }),
                HasSubstr("wrong kind"));
}

TEST(Recipe, BecomesAQuotedCommand) {
    const std::string posix =
        R"(ingot-cli convert 'my model' -o ./-out --cast bf16 --quantize int4:g32:asym --fit search --clamp --only '*.mlp.*' )"
        R"(--keep '*.0.*' --drop 'it'\''s' --for transformers --rename 'model.=' --remove-metadata old --set-metadata 'note=a b' --shard-size 5000000000)";
    const std::string powerShell =
        R"(ingot-cli convert "my model" -o ./-out --cast bf16 --quantize int4:g32:asym --fit search --clamp --only "*.mlp.*" )"
        R"(--keep "*.0.*" --drop "it's" --for transformers --rename "model.=" --remove-metadata old --set-metadata "note=a b" --shard-size 5000000000)";
    EXPECT_EQ(toCommand(fullPlan(), "my model", "-out"), usualShell() == Shell::Posix ? posix : powerShell);
    EXPECT_THAT(toCommand({.rules = {{.cast = DType::F16}, {.cast = DType::I32}}}, "a", "b"),
                testing::EndsWith("| ingot-cli convert a -o b --recipe -"));
}

} // namespace
} // namespace ingot
