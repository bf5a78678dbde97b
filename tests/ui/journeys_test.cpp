// The way through the window for each kind of user, from a drop to a file on disk.

#include "core/analysis/compare.h"
#include "core/formats/registry.h"
#include "tests/ui/window_fixture.h"
#include "ui/document/forecast.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"

namespace ingot::ui {
namespace {

TEST_F(Window, PreviewsAndExportsACast) {
    openFile(layers());
    EXPECT_THAT(window.windowTitle().toStdString(), HasSubstr("weights.safetensors"));

    select("net.0.fc");
    choose("Convert to", "bf16");
    const std::string previewed = text("Weight error (SQNR)");
    EXPECT_EQ(text("Size"), "64.0 KiB → 32.0 KiB");
    click("Apply to selection");
    EXPECT_THAT(text("Plan summary"), HasSubstr("1 tensor converted"));

    trigger("Export");
    type("Destination", fromPath(folder / "out.safetensors"));
    const std::string quoted = text("Details");
    click("Export");

    EXPECT_THAT(quoted, HasSubstr("Exactly " + formatWhole(fs::file_size(folder / "out.safetensors")) + " bytes"));
    const CheckpointPtr written = openCheckpoint(folder / "out.safetensors");
    EXPECT_EQ(written->find("net.0.fc.weight")->dtype, DType::BF16);
    EXPECT_EQ(written->find("net.1.fc.weight")->dtype, DType::F32);
    EXPECT_EQ(previewed, formatError(compare(layers()[0], *written->find("net.0.fc.weight")).sqnrDb()));
    EXPECT_FALSE(window.isWindowModified());
}

TEST_F(Window, ShipsALanguageModelAsAnInt4Folder) {
    click("Try the Sample");
    choose("Convert to", "int4:g128");
    EXPECT_THAT(rows("Previewed tensors"), Contains(testing::AllOf(HasSubstr("norm"), HasSubstr("kept: "))));
    click("Apply to All");
    exportTo(folder / "int4");
    EXPECT_THAT(test::readFile(folder / "int4/config.json"), HasSubstr("quantization_config"));

    click("Compare with Source");
    EXPECT_EQ(text("Changed"), formatWhole(document().analysis.forecast()->converted));
    EXPECT_EQ(text("Removed"), "0");
    clickRow("Compared tensors", "int4:g128");
    EXPECT_EQ(text("Relative change (SQNR)"),
              formatError(document().analysis.errors()[document().selector.selected().at(0)]));
}

TEST_F(Window, MakesAScaledFp8FileForComfyUi) {
    openFile({test::randomTensor("double_blocks.0.img_mlp.0.weight", {512, 256}, DType::BF16),
              test::randomTensor("double_blocks.0.img_mlp.0.bias", {512}, DType::BF16)});
    choose("Runtime", "ComfyUI");
    choose("Convert to", "fp8");
    click("Apply to All");
    exportTo(folder / "fp8.safetensors");

    const CheckpointPtr written = openCheckpoint(folder / "fp8.safetensors");
    const Tensor& weight = *written->find("double_blocks.0.img_mlp.0.weight");
    ASSERT_TRUE(weight.quantized);
    EXPECT_THAT(weight.quantized->layout, HasSubstr("ComfyUI"));
    EXPECT_EQ(written->find("double_blocks.0.img_mlp.0.bias")->dtype, DType::BF16);
}

TEST_F(Window, ShrinksAnOnnxModelToAQuarter) {
    const fs::path source = test::writeFile(folder / "model.onnx", matMulModel());
    drop({source});
    clickRow("Tensors", "w");
    press("Tensors", Qt::Key_Return);
    EXPECT_THAT(text("Detail"), HasSubstr("dense"));

    choose("Convert to", "f16");
    EXPECT_TRUE(shows("Compute in f16"));
    trigger("Schemes");
    clickRow("Schemes", "int8");
    EXPECT_FALSE(shows("Compute in f16"));
    click("Apply to All");
    exportTo(folder / "small.onnx");

    EXPECT_LT(fs::file_size(folder / "small.onnx"), fs::file_size(source) * 27 / 100);
    EXPECT_EQ(openCheckpoint(folder / "small.onnx")->find("w")->dtype, DType::I8);
}

TEST_F(Window, OffersAnOnnxModelMostAccurateOrFastest) {
    drop({test::writeFile(folder / "model.onnx", matMulModel())});
    waitUntil([this] { return shows("Balanced"); });
    EXPECT_FALSE(shows("Aim"));
    click("Balanced");
    choose("Aim", "Fastest");
    EXPECT_THAT(rows("Plan"), ElementsAre(HasSubstr("int8"), HasSubstr("Fastest")));
    exportTo(folder / "fastest.onnx");
    click("Close");
    choose("Aim", "Most accurate");
    EXPECT_THAT(document().editor.plan().options, IsEmpty());
    exportTo(folder / "accurate.onnx");
    EXPECT_NE(test::readFile(folder / "fastest.onnx"), test::readFile(folder / "accurate.onnx"));
}

TEST_F(Window, KeepsItsPlanThroughALookAtFitToSize) {
    click("Try the Sample");
    waitUntil([this] { return shows("Balanced"); });
    click("Balanced");
    const Plan chosen = document().editor.plan();
    trigger("Fit to Size");
    click("Export");
    EXPECT_EQ(document().editor.plan(), chosen);
}

TEST_F(Window, FitsAModelToASize) {
    click("Try the Sample");
    trigger("Fit to Size");
    type("Size to fit", "1000");
    press("Size to fit", Qt::Key_Return);
    EXPECT_THAT(text("Fit"), HasSubstr("smallest"));

    const std::uint64_t budget = document().checkpoint().storedSize() * 6 / 10;
    type("Size to fit", QString::number(budget));
    press("Size to fit", Qt::Key_Return);
    click("Use This Plan");
    EXPECT_LE(*document().analysis.forecast()->size, budget);
    EXPECT_GE(*document().analysis.forecast()->size, budget * 9 / 10);
    EXPECT_EQ(rows("Plan").size(), document().editor.plan().rules.size());
}

} // namespace
} // namespace ingot::ui
