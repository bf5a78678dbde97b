// The questions that people open a checkpoint with: what it is, which conversion to take, what changed, what is
// written.

#include "core/convert/error_meter.h"
#include "core/convert/layer_series.h"
#include "tests/ui/window_fixture.h"
#include "ui/charts/heat_map.h"
#include "ui/document/forecast.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"

#include <QAbstractButton>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QTreeWidget>

#include <cmath>

namespace ingot::ui {
namespace {

using testing::StartsWith;

TEST_F(Window, SaysWhatTheModelIsAndTheMemoryThatItNeeds) {
    click("Try the Sample");
    EXPECT_EQ(text("Family"), "llama");
    EXPECT_EQ(text("Layers"), "6");
    EXPECT_EQ(text("Vocabulary"), "2,048");
    EXPECT_FALSE(shows("Experts"));
    EXPECT_EQ(text("Storage"), "Mostly bf16, 16 bits a weight · loads in transformers and vLLM");
    choose("Context length", "4,096");
    // Keys and values, of 6 layers and 2 heads of 64, in 2 bytes.
    const std::uint64_t cache = std::uint64_t{4096} * 2 * 6 * 2 * 64 * 2;
    EXPECT_THAT(text("Memory"), HasSubstr(formatBytes(document().checkpoint().storedSize() + cache)));
    waitUntil([this] { return shows("Balanced"); });
    click("Balanced");
    trigger("Overview");
    const std::uint64_t planned = Outcome(document().analysis.forecast()->conversion).result->storedSize();
    EXPECT_THAT(text("Memory"), HasSubstr("→ " + formatBytes(planned + cache)));
}

TEST_F(Window, GivesEachNamedChoiceItsSizeAndRecommendsOne) {
    click("Try the Sample");
    waitUntil([this] { return shows("Smallest"); });
    int recommended = 0;
    for (const char* name : {"Smallest", "Balanced", "Near lossless"}) {
        const std::string promise = find(name).accessibleDescription().toStdString();
        recommended += promise.ends_with("recommended") ? 1 : 0;
        click(name);
        EXPECT_TRUE(find<QAbstractButton>(name).isChecked());
        EXPECT_EQ(document().editor.plan().rules.size(), 1);
        EXPECT_THAT(promise, HasSubstr(formatBytes(*document().analysis.forecast()->size)));
        const double percent = std::stod(promise.substr(promise.rfind(' ', promise.find('%'))));
        EXPECT_NEAR(-20 * std::log10(percent / 100), decibelsIn(text("Weight error (SQNR)")), 3);
    }
    EXPECT_EQ(recommended, 1);
    trigger("Undo");
    EXPECT_TRUE(find<QAbstractButton>("Balanced").isChecked());
    click("Fit to a size");
    EXPECT_TRUE(shows("Size to fit"));
}

TEST_F(Window, ListsTheFilesAndGivesTheLineThatLoadsThem) {
    test::writeSafetensors(folder / "m/model.safetensors", layers());
    test::writeFile(folder / "m/config.json", R"({"model_type": "bert", "architectures": ["BertModel"]})");
    test::writeFile(folder / "m/vocab.txt", std::string(2048, 'x'));
    test::writeFile(folder / "m/optimizer.pt", "state");
    drop({folder / "m"});
    trigger("Export");
    EXPECT_THAT(rows("Files"),
                ElementsAre(StartsWith("model.safetensors"), StartsWith("config.json"), "vocab.txt |  | 2.00 KiB",
                            "optimizer.pt | Left out: only for training | 5 B"));
    EXPECT_THAT(text("Details"), HasSubstr("of memory"));
    click("Export");
    EXPECT_EQ(find<QLineEdit>("Line that loads it").text().toStdString(),
              fmt::format(R"(transformers.BertModel.from_pretrained("{}"))", (folder / "m-copy").generic_string()));
}

TEST_F(Window, LetsTheUserChangeWhatIsLeftOut) {
    click("Try the Sample");
    trigger("Export");
    const auto toggle = [this](const QString& file) {
        auto& list = find<QTreeWidget>("Files");
        list.setCurrentItem(list.findItems(file, Qt::MatchExactly).at(0));
        press("Files", Qt::Key_Space);
    };
    for (const char* file : {"README.md", "README.md", "trainer_state.json", "trainer_state.json"}) {
        toggle(file);
    }
    EXPECT_EQ(document().editor.plan(), Plan());
    toggle("README.md");
    toggle("trainer_state.json");
    EXPECT_TRUE(find<QTreeWidget>("Files").findItems("config.json", Qt::MatchExactly).at(0)->isDisabled());
    type("Destination", fromPath(folder / "out"));
    click("Export");
    EXPECT_FALSE(fs::exists(folder / "out/README.md"));
    EXPECT_TRUE(fs::exists(folder / "out/trainer_state.json"));
    EXPECT_TRUE(fs::exists(folder / "out/config.json"));
    click("Close");
    EXPECT_THAT(rows("Plan"), ElementsAre("leave out  ·  README.md", "take along  ·  trainer_state.json"));
}

TEST_F(Window, NamesAnAdaptersBaseAndRank) {
    const fs::path adapter = writeAdapter(folder / "style");
    test::writeFile(adapter / "adapter_config.json",
                    R"({"peft_type": "LORA", "r": 1, "base_model_name_or_path": "org/base"})");
    drop({adapter});
    EXPECT_EQ(text("Rank"), "1");
    EXPECT_EQ(text("Base model"), "org/base");
}

TEST_F(Window, ListsATrainingRunAndOpensOrComparesItsCheckpoints) {
    for (const int step : {500, 1000, 1500}) {
        test::writeSafetensors(folder / fmt::format("run/checkpoint-{}/model.safetensors", step),
                               {test::makeTensor("w", {1}, {static_cast<float>(step)})});
    }
    test::writeFile(folder / "run/checkpoint-1500/trainer_state.json",
                    R"({"log_history": [{"step": 400, "loss": 3}, {"step": 1000, "loss": 2},
                        {"step": 1000, "eval_loss": 2.5}, {"step": 1500, "loss": 1}]})");
    drop({folder / "run"});
    EXPECT_THAT(rows("Checkpoints"),
                ElementsAre("checkpoint-1500 (open) | 1 | 2.5", "checkpoint-1000 | 2 | 2.5", "checkpoint-500 | 3 | –"));
    click("Compare checkpoints");
    EXPECT_EQ(text("Detail"), "Before: run/checkpoint-1000 · After: run/checkpoint-1500");
    EXPECT_THAT(text("Relative change (SQNR)"), StartsWith("50%"));

    trigger("Overview");
    clickRow("Checkpoints", "checkpoint-500");
    click("Open");
    click("Compare checkpoints");
    EXPECT_EQ(text("Detail"), "Before: run/checkpoint-500 · After: run/checkpoint-1500");

    test::writeSafetensors(folder / "run/model.safetensors", layers());
    drop({folder / "run"});
    EXPECT_THAT(rows("Checkpoints"), ElementsAre(StartsWith("run (open)"), testing::_, testing::_, testing::_));
}

TEST_F(Window, CountsOnlyTheModelInATrainingCheckpoint) {
    drop({test::writeFile(folder / "last.ckpt", trainingCheckpoint())});
    EXPECT_EQ(document().catalog->identity.parameters, 2);
    EXPECT_THAT(text("Storage"), HasSubstr("another 8 B in the file is not part of the model"));
}

TEST_F(Window, CallsAFoldedOnnxWeightAfterTheLayerThatReadsIt) {
    drop({test::writeFile(folder / "m.onnx", matMulModel("/block/Mul_1_output_0", "/block/fc/MatMul"))});
    EXPECT_THAT(rows("Tensors"), ElementsAre(StartsWith("block.fc.weight | ")));
}

TEST_F(Window, CallsAnOnnxWeightAfterItsNode) {
    drop({test::writeFile(folder / "m.onnx", matMulModel("onnx::MatMul_787", "/layer1/layer1.0/query/MatMul"))});
    EXPECT_THAT(rows("Tensors"), ElementsAre(StartsWith("layer1.0.query.weight | ")));
    select("matmul_787");
    trigger("Tensor");
    EXPECT_EQ(text("Title"), "layer1.0.query.weight");
    EXPECT_THAT(text("Detail"), StartsWith("onnx::MatMul_787"));
}

TEST_F(Window, FindsUntrainedTokensAndNamesAnEmbeddingsRows) {
    click("Try the Sample");
    waitForScan();
    clickRow("Findings", "32 rows that look untrained: “<|reserved_0|>” (row 2016)");
    EXPECT_EQ(text("Title"), "model.embed_tokens.weight");
    Q_EMIT find<HeatMap>("Heat map").pointedAt(256, 3);
    settle();
    EXPECT_THAT(text("Readout"), StartsWith("“ t”  [256, 3] = "));
}

TEST_F(Window, MeasuresEachTensorOnceAcrossPages) {
    click("Try the Sample");
    trigger("Schemes");
    EXPECT_THAT(rows("Schemes"), testing::Each(testing::Not(HasSubstr("≈"))));
    const std::uint64_t measured = document().meter->measurements();
    EXPECT_GT(measured, 400);

    trigger("Fit to Size");
    click("Use This Plan");
    waitUntil([this] { return shows("Balanced"); });
    click("Balanced");
    trigger("Layers");
    EXPECT_THAT(text("Plan summary"), HasSubstr("worst weight error"));
    EXPECT_EQ(document().meter->measurements(), measured);
}

TEST_F(Window, PutsANaNFirstInAComparison) {
    std::vector<Tensor> other = layers();
    std::vector<float> values = test::valuesOf(other[3]);
    values[5] = NAN;
    other[3] = test::makeTensor(other[3].name, other[3].shape, values);
    other[0].name = "added";
    drop({test::writeSafetensors(folder / "a.safetensors", layers()),
          test::writeSafetensors(folder / "b.safetensors", other)});
    EXPECT_EQ(text("Relative change (SQNR)"), "1 NaN or Inf");
    EXPECT_EQ(rows("Compared tensors").front(), "net.1.norm.weight | 1 NaN or Inf | – | – | – | –");
    clickRow("Compared tensors", "NaN");
    EXPECT_EQ(text("Relative change (SQNR)"), "1 NaN or Inf");
}

TEST_F(Window, ShowsTheRankOfAChange) {
    std::vector<Tensor> other = layers();
    std::vector<float> values = test::valuesOf(other[0]);
    for (std::size_t i = 0; i < 4; ++i) {
        values[i * 257] += 1;
    }
    other[0] = test::makeTensor(other[0].name, other[0].shape, values);
    drop({test::writeSafetensors(folder / "a.safetensors", layers()),
          test::writeSafetensors(folder / "b.safetensors", other)});
    clickRow("Compared tensors", "net.0.fc");
    // Four ones, against 16,384 values of deviation 0.02.
    EXPECT_NEAR(std::stod(text("Relative change (SQNR)")), 100 * 2 / (128 * 0.02), 2);
    EXPECT_NEAR(std::stod(text("Cosine")), 2.56 / std::hypot(2.56, 2), 0.02);
    EXPECT_EQ(find("Spectrum").accessibleName().toStdString(), "The change's singular values · stable rank 4.0");

    trigger("Tensor");
    click("Singular values");
    EXPECT_THAT(find("Spectrum").accessibleName().toStdString(), StartsWith("Singular values · stable rank"));
}

TEST(LayerSeries, CountsAResNetsBlocksThroughItsStages) {
    std::vector<Tensor> tensors;
    for (int block = 7; block >= 0; --block) {
        tensors.push_back(
            test::randomTensor(fmt::format("layer{}.{}.conv1.weight", 1 + block / 2, block % 2), {2, 2, 3, 3}));
    }
    const std::vector<LayerSeries> series = seriesByLayer(tensors);
    ASSERT_EQ(series.size(), 1);
    EXPECT_EQ(series[0].name, "conv1");
    ASSERT_EQ(series[0].members.size(), 8);
    for (const auto& [layer, tensor] : series[0].members) {
        EXPECT_EQ(layer, 7 - tensor);
    }
}

TEST_F(Window, ReadsJsonAsPythonWritesItAndTheFilesBesideTheWeights) {
    std::string numbers = "[NaN";
    for (int i = 1; i < 1000; ++i) {
        numbers += "," + std::to_string(i);
    }
    test::writeSafetensors(folder / "m/model.safetensors", layers(), {{"losses", numbers + "]"}});
    test::writeFile(folder / "m/config.json", R"({"limit": Infinity})");
    test::writeFile(folder / "m/chat_template.jinja", "<b>one\ntwo");
    drop({folder / "m"});
    trigger("Metadata");
    EXPECT_THAT(rows("Entries"),
                ElementsAre("losses | [1,000 items] | ", "config.json | {1 key} | ", StartsWith("chat_")));
    QTreeWidgetItem& losses = *find<QTreeWidget>("Entries").topLevelItem(0);
    losses.setExpanded(true);
    ASSERT_EQ(losses.childCount(), 10);
    losses.child(9)->setExpanded(true);
    EXPECT_EQ(losses.child(9)->child(99)->text(1).toStdString(), "999");

    clickRow("Entries", "chat_template");
    EXPECT_EQ(find<QPlainTextEdit>("Whole value").toPlainText().toStdString(), "<b>one\ntwo");
    EXPECT_FALSE(find("Edit metadata").isEnabled());
}

} // namespace
} // namespace ingot::ui
