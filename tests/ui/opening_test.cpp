#include "tests/ui/window_fixture.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"

#include <QApplication>
#include <QFileOpenEvent>
#include <QLabel>
#include <QTreeView>

namespace ingot::ui {
namespace {

TEST_F(Window, SaysOnTheStartPageWhyAFileDidNotOpen) {
    drop({test::writeFile(folder / "model.safetensors", "version https://git-lfs.github.com/spec/v1\n")});
    EXPECT_THAT(text("Problem"), HasSubstr("LFS"));
    EXPECT_EQ(window.workspace(), nullptr);
}

TEST_F(Window, KeepsTheOpenModelWhenAnotherFailsToOpen) {
    openFile(layers());
    drop({folder / "absent.onnx"});
    EXPECT_THAT(text("qt_msgbox_label"), HasSubstr("absent.onnx"));
    EXPECT_EQ(document().checkpoint().tensors.size(), 4);
}

TEST_F(Window, OpensWhatTheDesktopHandsItAndRemembersIt) {
    QFileOpenEvent event(fromPath(test::writeSafetensors(folder / "handed.safetensors", layers())));
    QApplication::sendEvent(QApplication::instance(), &event);
    settle();
    trigger("Close");
    EXPECT_EQ(window.workspace(), nullptr);
    clickRow("Recent models", "handed.safetensors");
    EXPECT_EQ(document().checkpoint().path.filename(), "handed.safetensors");
}

TEST_F(Window, OpensTheWholeModelFromItsWeightsFile) {
    test::writeFile(folder / "tiny/config.json", "{}");
    drop({test::writeSafetensors(folder / "tiny/model.safetensors", layers())});
    EXPECT_TRUE(document().checkpoint().isFolder);
    EXPECT_THAT(window.windowTitle().toStdString(), HasSubstr("model.safetensors — tiny"));
}

TEST_F(Window, ComparesTwoDroppedFiles) {
    std::vector<Tensor> other = layers();
    other[0] = test::randomTensor(other[0].name, {32, 256});
    other[1].name = "extra";
    other[2] = test::randomTensor(other[2].name, other[2].shape, DType::F32, 99);
    drop({test::writeSafetensors(folder / "a.safetensors", layers(), {{"step", "1"}}),
          test::writeSafetensors(folder / "b.safetensors", other, {{"step", "2"}})});
    EXPECT_THAT(rows("Compared tensors"),
                ElementsAre(HasSubstr("extra | added"), HasSubstr("reshaped [64, 256] → [32, 256]"),
                            HasSubstr("net.0.norm.weight | removed"), HasSubstr("net.1.fc.weight | values differ")));
    click("Show identical");
    EXPECT_THAT(rows("Compared tensors").back(), HasSubstr("net.1.norm.weight | identical"));
    clickRow("Compared tensors", "reshaped");
    EXPECT_THAT(text("Notice"), HasSubstr("reshaped"));
    click("All Tensors");
    EXPECT_EQ(text("Changed"), "1");
}

TEST_F(Window, GoesFromAFindingOfTheScanToItsTensor) {
    openFile({test::randomTensor("fine", {8}), test::makeTensor("broken", {3}, {1, NAN, 3})});
    clickRow("Findings", "NaN");
    EXPECT_EQ(text("Title"), "broken");
    EXPECT_EQ(text("NaN"), "1");
    EXPECT_EQ(text("Mean"), "2");
}

TEST_F(Window, ExplainsATruncatedTensorAndExportsOnceItIsDropped) {
    const fs::path path = test::writeSafetensors(folder / "cut.safetensors", layers());
    fs::resize_file(path, fs::file_size(path) - 8);
    drop({path});
    trigger("Export");
    EXPECT_THAT(text("Problem"), HasSubstr("net.1.norm.weight"));
    EXPECT_FALSE(find("Export").isEnabled());
    click("Cancel");

    select("net.1.norm");
    trigger("Tensor");
    EXPECT_THAT(text("Notice"), HasSubstr("cannot be read"));
    trigger("Drop");
    exportTo(folder / "rest.safetensors");
    EXPECT_TRUE(fs::exists(folder / "rest.safetensors"));
}

TEST_F(Window, OffersToReloadAChangedFileAndKeepsThePlan) {
    const fs::path path = openFile(layers());
    choose("Convert to", "f16");
    click("Apply to All");
    test::writeSafetensors(path, {test::randomTensor("new", {4, 4})});
    waitUntil([this] { return shows("Changed on disk"); });
    click("Reload");
    EXPECT_THAT(rows("Tensors"), ElementsAre(HasSubstr("new | f32 → f16")));
    EXPECT_FALSE(shows("Changed on disk"));
}

TEST_F(Window, AsksBeforeClosingOnAnUnexportedPlan) {
    openFile(layers());
    choose("Convert to", "f16");
    click("Apply to All");
    inDialog([this] { window.close(); }, [this] { click("Cancel"); });
    EXPECT_TRUE(window.isVisible());
    inDialog([this] { window.close(); }, [this] { click("Discard"); });
    EXPECT_FALSE(window.isVisible());
}

TEST_F(Window, NeverTakesAFilesTextForMarkup) {
    const std::string name = "<b>bold</b><img src=x>";
    openFile({test::makeTensor(name, {2}, {NAN, 1})}, {{name, name}});
    select("bold");
    for (const char* page : {"Overview", "Metadata", "Preview", "Tensor"}) {
        trigger(page);
    }
    EXPECT_EQ(text("Title"), name);
    for (const QLabel* label : window.findChildren<QLabel*>()) {
        EXPECT_TRUE(label->textFormat() == Qt::PlainText || !label->text().contains("bold"));
    }
    const QString tip = find<QAbstractItemView>("Tensors").model()->index(0, 0).data(Qt::ToolTipRole).toString();
    EXPECT_THAT(tip.toStdString(), HasSubstr("&lt;b&gt;bold"));
}

TEST_F(Window, ShowsEveryPageForTensorsOfOddShapesAndTypes) {
    openFile({test::makeTensor("scalar", {}, {2}), test::makeTensor("empty", {2, 0}, {}),
              test::makeTensor("infinite", {2}, {INFINITY, NAN}), test::makeTensor("constant", {3}, {5, 5, 5}),
              test::rawTensor<double>("vast", {2}, DType::F64, {-1.7e308, 1.7e308}),
              test::rawTensor<float>("complex", {1}, DType::C64, {1, 2}),
              test::rawTensor<std::int64_t>("ids", {1, 1, 2}, DType::I64, {INT64_MAX, INT64_MIN})});
    choose("Convert to", "f16");
    for (const Tensor& tensor : document().checkpoint().tensors) {
        select(textOf(tensor.name));
        for (const char* page :
             {"Overview", "Layers", "Preview", "Schemes", "Fit to Size", "Compare", "Metadata", "Tensor"}) {
            trigger(page);
            window.repaint();
        }
        EXPECT_EQ(text("Title"), tensor.name);
    }
}

TEST_F(Window, FitsASmallScreenAndNamesItsControls) {
    click("Try the Sample");
    select("layers.0 q_proj");
    choose("Convert to", "int4:g128");
    for (const char* page :
         {"Overview", "Tensor", "Layers", "Preview", "Schemes", "Fit to Size", "Compare", "Metadata"}) {
        trigger(page);
        EXPECT_EQ(window.size(), QSize(1280, 720)) << page;
        for (const QWidget* widget : window.findChildren<QWidget*>()) {
            const bool takesFocus =
                widget->isVisible() && (widget->focusPolicy() & Qt::TabFocus) != 0 && widget->focusProxy() == nullptr;
            EXPECT_TRUE(!takesFocus || !widget->accessibleName().isEmpty() ||
                        !widget->property("text").toString().isEmpty())
                << page << ": " << widget->metaObject()->className();
        }
    }
}

TEST_F(Window, HasRoomInTheTreeForTheCountOfALargeGroup) {
    std::vector<Tensor> tensors;
    tensors.reserve(1000);
    for (int i = 0; i < 1000; ++i) {
        tensors.push_back(test::makeTensor("t." + std::to_string(i), {1}, {1}));
    }
    openFile(tensors);
    auto& tree = find<QTreeView>("Tensors");
    const QModelIndex count = tree.model()->index(0, 2);
    EXPECT_EQ(count.data().toString(), "1,000 tensors");
    EXPECT_GE(tree.columnWidth(2), tree.sizeHintForIndex(count).width());
}

TEST_F(Window, FindsADataTypeByAnySpelling) {
    trigger("Data Types");
    EXPECT_EQ(rows("Data types").size(), allDTypes().size());
    type("Find a type", "torch.bfloat16");
    EXPECT_THAT(rows("Data types"), ElementsAre(HasSubstr("bf16 | 16 | float")));
}

} // namespace
} // namespace ingot::ui
