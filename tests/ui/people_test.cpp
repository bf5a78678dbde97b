// Five people, each of whom gets from a drop to an export in six clicks or fewer.

#include "core/convert/demo_model.h"
#include "core/formats/registry.h"
#include "tests/ui/window_fixture.h"
#include "ui/document/paths.h"

#include <QLineEdit>

namespace ingot::ui {
namespace {

class Someone : public Window {
protected:
    fs::path languageModel(DemoModel kind = DemoModel::Base) {
        const fs::path path = folder / (kind == DemoModel::Base ? "base" : "tuned");
        writeDemoModel(path, kind);
        return path;
    }

    void take(const QString& choice) {
        waitUntil([&] { return shows(choice); });
        click(choice);
    }

    /// Takes the destination that is suggested, and opens what is written there.
    CheckpointPtr exportAsSuggested() {
        click("Export");
        const fs::path destination = toPath(find<QLineEdit>("Destination").text());
        click("Export");
        EXPECT_LE(std::exchange(clicks, 0), 6);
        EXPECT_THAT(text("Headline"), HasSubstr("Exported"));
        click("Close");
        return openCheckpoint(destination);
    }
};

TEST_F(Someone, ServesAnInt4FolderInVllm) {
    drop({languageModel()});
    take("Balanced");
    const CheckpointPtr written = exportAsSuggested();
    EXPECT_EQ(written->find("model.layers.0.mlp.up_proj.weight")->typeLabel(), "int4:g32");
    EXPECT_THAT(test::readFile(written->path / "config.json"), HasSubstr("quantization_config"));
}

TEST_F(Someone, GetsTheBestGgufThatFitsTheirMemory) {
    drop({languageModel()});
    choose("Runtime", "llama.cpp");
    take("Fit to a size");
    type("Size to fit", "4MB");
    const CheckpointPtr written = exportAsSuggested();
    EXPECT_EQ(written->format, "gguf");
    EXPECT_LE(fs::file_size(written->path), 4'000'000);
    EXPECT_GE(fs::file_size(written->path), 3'900'000);
}

TEST_F(Someone, IsToldOfASizeThatNothingFitsAndGetsNoOtherExport) {
    drop({languageModel()});
    take("Fit to a size");
    type("Size to fit", "1KB");
    click("Export");
    EXPECT_THAT(text("Fit"), HasSubstr("smallest possible size"));
    EXPECT_FALSE(shows("Destination"));
}

TEST_F(Someone, StopsTuningAndStartsItAgain) {
    drop({languageModel()});
    trigger("Preview");
    document().editor.editPlan({},
                               [](Plan& plan) { plan.rules = {{.scheme = Scheme::parse("int4"), .fit = Fit::Tuned}}; });
    document().analysis.task().stop();
    settle();
    EXPECT_EQ(text("Notice"), "Tuning was stopped.");
    click("Start Again");
    EXPECT_FALSE(shows("Notice"));
    EXPECT_THAT(text("Plan summary"), HasSubstr("worst weight error"));
}

TEST_F(Someone, ComparesTheSampleWithItsFineTune) {
    click("Try the Sample");
    trigger("Compare");
    click("Compare with the Fine-Tune");
    EXPECT_EQ(text("Changed"), "24");
}

TEST_F(Someone, SeesWhatAFineTuneChanged) {
    drop({languageModel(), languageModel(DemoModel::FineTuned)});
    EXPECT_EQ(text("Changed"), "24");
    EXPECT_EQ(rows("Compared tensors").size(), 24);
    clickRow("Compared tensors", "layers.3.self_attn.q_proj");
    const QString title = find("Spectrum").accessibleName();
    EXPECT_NEAR(title.section(' ', -1).toDouble(), 12, 4) << title.toStdString();
    EXPECT_EQ(clicks, 1);
}

TEST_F(Someone, MergesAnAdapter) {
    drop({test::writeSafetensors(folder / "base.safetensors", layers()), writeAdapter(folder / "style")});
    EXPECT_FLOAT_EQ(test::valuesOf(*exportAsSuggested()->find("net.0.fc.weight"))[7],
                    test::valuesOf(layers()[0])[7] + 0.5F);
}

TEST_F(Someone, TurnsAPickleIntoSafetensors) {
    drop({test::writeFile(folder / "last.ckpt", trainingCheckpoint())});
    choose("Weights", "ema");
    const CheckpointPtr written = exportAsSuggested();
    EXPECT_EQ(written->format, "safetensors");
    EXPECT_THAT(test::valuesOf(*written->find("w")), ElementsAre(1, 1));
}

TEST_F(Someone, HalvesAnImageModelForComfyUi) {
    const fs::path source = openFile({test::randomTensor("double_blocks.0.img_mlp.0.weight", {512, 256}, DType::BF16)});
    choose("Runtime", "ComfyUI");
    take("Balanced");
    const CheckpointPtr written = exportAsSuggested();
    ASSERT_TRUE(written->tensors.at(0).quantized);
    EXPECT_THAT(written->tensors.at(0).quantized->layout, HasSubstr("ComfyUI"));
    EXPECT_LT(fs::file_size(written->path), fs::file_size(source) * 55 / 100);
}

TEST_F(Someone, TakesThePartsOutOfAnAllInOneCheckpoint) {
    openFile({test::randomTensor("model.diffusion_model.double_blocks.0.img_mlp.0.weight", {512, 256}, DType::BF16),
              test::randomTensor("vae.decoder.conv_in.weight", {8, 8, 3, 3}, DType::BF16)});
    EXPECT_THAT(text("Storage"), HasSubstr("loads in ComfyUI · holds denoiser, vae"));
    choose("Part", "vae");
    const CheckpointPtr vae = exportAsSuggested();
    ASSERT_EQ(vae->tensors.size(), 1);
    EXPECT_EQ(vae->tensors[0].name, "decoder.conv_in.weight");

    choose("Runtime", "ComfyUI-GGUF");
    take("Balanced");
    const CheckpointPtr denoiser = exportAsSuggested();
    ASSERT_EQ(denoiser->tensors.size(), 1);
    EXPECT_EQ(denoiser->find("double_blocks.0.img_mlp.0.weight")->typeLabel(), "q4_k");
}

TEST_F(Someone, ShipsASmallAndFastOnnxModel) {
    const fs::path source = test::writeFile(folder / "model.onnx", matMulModel());
    drop({source});
    take("Balanced");
    choose("Aim", "Fastest");
    EXPECT_LT(fs::file_size(exportAsSuggested()->path), fs::file_size(source) * 28 / 100);
}

} // namespace
} // namespace ingot::ui
