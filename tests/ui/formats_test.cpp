// The ways through the window that begin or end in another format: GGUF, adapters and training checkpoints.

#include "core/formats/registry.h"
#include "core/model/typed_value.h"
#include "tests/ui/window_fixture.h"
#include "ui/document/forecast.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"

#include <QAbstractButton>
#include <QApplication>
#include <QDialog>
#include <QDoubleSpinBox>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QTreeWidget>

namespace ingot::ui {
namespace {

using namespace std::string_literals;
using testing::StartsWith;

class Gguf : public Window {
protected:
    Gguf() {
        click("Try the Sample");
        choose("Runtime", "llama.cpp");
    }
};

TEST_F(Gguf, IsMadeOfAFolderByANamedChoice) {
    click("Balanced");
    EXPECT_THAT(rows("Previewed tensors"), Contains(HasSubstr("q6_k")));
    trigger("Export");
    EXPECT_TRUE(find<QLineEdit>("Destination").text().endsWith("sample-q4_k_m.gguf"));
    type("Destination", fromPath(folder / "m.gguf"));
    click("Export");
    EXPECT_THAT(find<QLineEdit>("Line that loads it").text().toStdString(), StartsWith("llama-cli -m "));
    EXPECT_EQ(fs::file_size(folder / "m.gguf"), *document().analysis.forecast()->size);

    click("Compare with Source");
    EXPECT_EQ(text("Removed"), "0");
    EXPECT_NEAR(decibelsIn(text("Relative change (SQNR)")), 24, 6);
    select("layers.0.self_attn.q_proj");
    EXPECT_GT(std::stod(text("Cosine")), 0.99);
}

TEST_F(Gguf, TakesAnImportanceMatrixAndDropsItWithTheRuntime) {
    choose("Convert to", "q4_k_s");
    const fs::path matrix = test::writeFile(folder / "m.imatrix", "not one");
    inDialog([&] { click("Importance matrix"); },
             [&] {
                 find<QLineEdit>("fileNameEdit").setText(fromPath(matrix));
                 static_cast<QDialog*>(QApplication::activeModalWidget())->accept();
             });
    EXPECT_THAT(text("Notice"), HasSubstr("m.imatrix"));
    click("Apply to All");
    EXPECT_THAT(rows("Plan"), Contains(HasSubstr("m.imatrix")));
    choose("Runtime", "transformers");
    EXPECT_THAT(rows("Plan"), IsEmpty());
}

TEST_F(Gguf, ShowsItsIdentityAndEditsTypedMetadata) {
    exportTo(folder / "m.gguf");
    click("Close");
    drop({folder.path()});
    EXPECT_EQ(text("Layers"), "6");
    EXPECT_EQ(text("Vocabulary"), "2,048");

    trigger("Metadata");
    clickRow("Entries", "tokenizer.ggml.tokens");
    EXPECT_FALSE(find("Edit metadata").isEnabled());
    QTreeWidgetItem& tokens = *find<QTreeWidget>("Entries").currentItem();
    tokens.setExpanded(true);
    tokens.child(1)->setExpanded(true);
    EXPECT_EQ(tokens.child(1)->child(22)->text(1),
              textOf(findTyped(document().checkpoint(), "tokenizer.ggml.tokens")->text(122)));

    clickRow("Entries", "llama.context_length");
    inDialog([this] { click("Edit metadata"); },
             [this] {
                 find<QPlainTextEdit>("Value").setPlainText("long");
                 click("OK");
                 find<QPlainTextEdit>("Value").setPlainText("512");
                 click("OK");
             });
    exportTo(folder / "short.gguf");
    const CheckpointPtr written = openCheckpoint(folder / "short.gguf");
    EXPECT_EQ(findTyped(*written, "llama.context_length")->typeLabel(), "u32");
    EXPECT_EQ(findTyped(*written, "llama.context_length")->number(0), 512);
}

TEST_F(Window, MergesADroppedAdapterAtAStrength) {
    openFile(layers());
    drop({writeAdapter(folder / "style") / "adapter_model.safetensors"});
    EXPECT_THAT(rows("Plan"), ElementsAre("merge  ·  style at strength 1"));
    EXPECT_THAT(text("Detail"), HasSubstr("1 tensor merged"));
    EXPECT_EQ(text("Largest error"), "0.5");

    clickRow("Plan", "merge");
    inDialog([this] { click("Edit"); },
             [this] {
                 find<QDoubleSpinBox>("Strength").setValue(0.5);
                 click("OK");
             });
    EXPECT_EQ(text("Largest error"), "0.25");
    exportTo(folder / "merged.safetensors");
    EXPECT_FLOAT_EQ(test::valuesOf(*openCheckpoint(folder / "merged.safetensors")->find("net.0.fc.weight"))[7],
                    test::valuesOf(layers()[0])[7] + 0.25F);
}

TEST_F(Window, OpensAnAdapterAloneAndMergesOneThatComesWithItsModel) {
    const fs::path adapter = writeAdapter(folder / "style");
    drop({adapter});
    drop({adapter});
    EXPECT_THAT(document().editor.plan().merges, IsEmpty());
    drop({adapter, test::writeSafetensors(folder / "base.safetensors", layers())});
    EXPECT_EQ(document().checkpoint().tensors.size(), 4);
    EXPECT_EQ(document().editor.plan().merges.size(), 1);
}

TEST_F(Window, LeadsFromAnAdapterToMergingIt) {
    const fs::path base = test::writeSafetensors(folder / "base.safetensors", layers());
    drop({writeAdapter(folder / "style")});
    inDialog([&] { find<QAbstractButton>("Merge into Its Base").click(); },
             [&] {
                 find<QLineEdit>("fileNameEdit").setText(fromPath(base));
                 static_cast<QDialog*>(QApplication::activeModalWidget())->accept();
             });
    settle();
    EXPECT_EQ(document().checkpoint().path, base);
    EXPECT_THAT(rows("Plan"), ElementsAre("merge  ·  style at strength 1"));
}

TEST_F(Window, ChoosesAmongATrainingCheckpointsWeights) {
    openFile(layers());
    EXPECT_FALSE(shows("Weights"));
    drop({test::writeFile(folder / "last.ckpt", trainingCheckpoint())});
    for (const auto& [name, value] : {std::pair{"model"s, 2.0F}, {"ema"s, 1.0F}}) {
        choose("Weights", textOf(name));
        exportTo(folder / (name + ".safetensors"));
        EXPECT_THAT(text("Notices"), HasSubstr("Left out"));
        click("Close");
        const CheckpointPtr written = openCheckpoint(folder / (name + ".safetensors"));
        ASSERT_EQ(written->tensors.size(), 1);
        EXPECT_THAT(test::valuesOf(*written->find("w")), ElementsAre(value, value));
    }
}

} // namespace
} // namespace ingot::ui
