#include "core/archive/compression.h"
#include "core/formats/registry.h"
#include "tests/ui/window_fixture.h"
#include "ui/document/forecast.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"

#include <QApplication>
#include <QClipboard>
#include <QDialog>
#include <QFileDialog>
#include <QLineEdit>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTimer>

namespace ingot::ui {
namespace {

class Planning : public Window {
protected:
    Planning() { source = openFile(layers(), {{"config", R"({"sizes":[1,2]})"}, {"note", "old"}}); }

    void apply(const QString& conversion, const QString& pattern = {}) const {
        select(pattern);
        choose("Convert to", conversion);
        click("Apply to selection");
    }

    /// Runs a command that asks for a file.
    void withFile(const QString& command, const fs::path& path) const {
        inDialog([&] { trigger(command); },
                 [&] {
                     type("fileNameEdit", fromPath(path));
                     static_cast<QDialog*>(QApplication::activeModalWidget())->accept();
                 });
    }

    fs::path source;
};

TEST_F(Planning, UndoesAndRedoes) {
    apply("f16");
    EXPECT_TRUE(window.isWindowModified());
    trigger("Undo");
    EXPECT_THAT(rows("Plan"), IsEmpty());
    EXPECT_EQ(document().analysis.plannedType(0), "f32");
    EXPECT_FALSE(window.isWindowModified());
    trigger("Redo");
    EXPECT_EQ(document().analysis.plannedType(0), "f16");
}

TEST_F(Planning, LetsASecondConversionReplaceTheFirst) {
    apply("f16");
    apply("bf16");
    EXPECT_THAT(rows("Plan"), ElementsAre(HasSubstr("bf16")));
}

TEST_F(Planning, ConvertsEverythingButWhatWasKeptOrDropped) {
    select("net.0.fc");
    trigger("Keep");
    select("net.1.fc");
    trigger("Drop");
    apply("f16");
    EXPECT_THAT(document().analysis.forecast()->types, ElementsAre("f32", "f16", "dropped", "f16"));
}

TEST_F(Planning, GivesAFusedGroupTheSchemeChosenLastForAnyOfIt) {
    trigger("Open the Sample");
    apply("int4:g128");
    select("layers.0.self_attn.q_proj");
    choose("Convert to", "int8");
    EXPECT_THAT(text("Detail"), HasSubstr("bf16 → int8 · also converts 2 tensors"));
    click("Apply to selection");
    EXPECT_EQ(std::ranges::count(document().analysis.forecast()->types, "int8"), 3);
}

TEST_F(Planning, MeasuresAgainWhenTheWeightsThatShareAScaleChange) {
    const std::vector<float> large = test::randomValues(std::size_t{64} * 256, 2, 0.3F);
    openFile({test::randomTensor("model.layers.0.self_attn.q_proj.weight", {64, 256}),
              test::makeTensor("model.layers.0.self_attn.k_proj.weight", {64, 256}, large)});
    apply("nvfp4");
    const double together = document().analysis.errors()[0];
    select("k_proj");
    trigger("Drop");
    const Outcome outcome(document().analysis.forecast()->conversion);
    const double alone = compare(outcome.source->tensors[0], *outcome.after[0]).sqnrDb();
    EXPECT_NE(alone, together);
    EXPECT_EQ(document().analysis.errors()[0], alone);
}

TEST_F(Planning, ReadsNoValueAgainToApplyWhatWasPreviewed) {
    choose("Convert to", "bf16");
    const std::string previewed = text("Weight error (SQNR)");
    fs::resize_file(source, 0);
    click("Apply to All");
    EXPECT_THAT(text("Detail"), HasSubstr("As planned"));
    EXPECT_EQ(text("Weight error (SQNR)"), previewed);
    EXPECT_THAT(text("Plan summary"), HasSubstr("worst weight error"));
}

TEST_F(Planning, AddsRulesOffTheGuiThreadInOrderAndLosesNoEditMadeMeanwhile) {
    document().editor.addRule({.cast = DType::F16}, std::array<std::size_t, 2>{0, 1});
    document().editor.addRule({.cast = DType::BF16}, std::array<std::size_t, 2>{1, 2});
    EXPECT_THAT(document().editor.plan().rules, IsEmpty());
    document().editor.editPlan({}, [](Plan& plan) { plan.metadata = {{"note", "new"}}; });
    settle();
    EXPECT_THAT(document().analysis.forecast()->types, ElementsAre("f16", "bf16", "bf16", "f32"));
    EXPECT_EQ(document().editor.plan().metadata.size(), 1);
    EXPECT_EQ(document().editor.undoStack().count(), 3);
}

TEST_F(Planning, ShowsWhatAGroupBecomes) {
    apply("f16", "net.0");
    EXPECT_THAT(rows("Tensors"), ElementsAre(HasSubstr("net | f32 → f16 |")));
    type("Filter", {});
    EXPECT_THAT(rows("Tensors"), ElementsAre(HasSubstr("net | f32 → mixed |")));
    trigger("Undo");
    EXPECT_THAT(rows("Tensors"), ElementsAre(HasSubstr("net | f32 |")));
}

TEST_F(Planning, ReordersEditsAndRemovesRules) {
    apply("f16");
    apply("bf16", "net.0.fc");
    EXPECT_EQ(document().analysis.plannedType(0), "bf16");
    clickRow("Plan", "bf16");
    click("Up");
    EXPECT_EQ(document().analysis.plannedType(0), "f16");

    clickRow("Plan", "all tensors");
    inDialog([this] { click("Edit"); },
             [this] {
                 find<QPlainTextEdit>("Except").setPlainText("*.fc.*");
                 click("OK");
             });
    EXPECT_EQ(document().analysis.plannedType(0), "bf16");
    EXPECT_EQ(document().analysis.plannedType(1), "f16");
    click("Remove");
    EXPECT_EQ(document().analysis.plannedType(1), "f32");
}

TEST_F(Planning, SortsByErrorWorstFirst) {
    apply("bf16");
    apply("f8e5m2", "net.1.fc");
    type("Filter", {});
    trigger("Group by Name");
    find<QAbstractItemView>("Tensors").model()->sort(6);
    EXPECT_THAT(rows("Tensors").front(), HasSubstr("net.1.fc.weight | f32 → f8e5m2"));
    EXPECT_THAT(text("Plan summary"), HasSubstr(formatDecibels(document().analysis.errors()[2])));
}

TEST_F(Planning, SelectsTheSameTensorInEveryLayer) {
    select("net.0.fc");
    trigger("Select in Every Layer");
    EXPECT_THAT(document().selector.selected(), ElementsAre(0, 2));
}

TEST_F(Planning, SaysWhyATensorIsKeptUntilItIsClamped) {
    openFile({test::makeTensor("large", {4}, {1, 2, 3, 1e6F})});
    select("large");
    choose("Convert to", "f16");
    EXPECT_THAT(text("Notice"), HasSubstr("kept"));
    click("Clamp");
    EXPECT_EQ(text("Clipped"), "1 (25.0%)");
}

TEST_F(Planning, ExportsMetadataEditsRenamesAndDrops) {
    trigger("Metadata");
    clickRow("Entries", "config");
    press("Entries", Qt::Key_Right);
    const QAbstractItemModel& tree = *find<QAbstractItemView>("Entries").model();
    EXPECT_EQ(tree.index(0, 1, tree.index(0, 0)).data().toString(), "[2 items]");
    clickRow("Entries", "note");
    inDialog([this] { click("Edit metadata"); },
             [this] {
                 find<QPlainTextEdit>("Value").setPlainText("new");
                 click("OK");
             });
    EXPECT_THAT(rows("Entries"), Contains("note | new | changed"));
    clickRow("Entries", "config");
    click("Remove metadata");
    inDialog([this] { trigger("Rename Prefix"); }, [this] { click("OK"); });
    select("norm");
    trigger("Drop");
    exportTo(folder / "edited.safetensors");

    const CheckpointPtr written = openCheckpoint(folder / "edited.safetensors");
    EXPECT_EQ(written->metadata, (Metadata{{"note", "new"}}));
    EXPECT_EQ(written->tensors.size(), 2);
    EXPECT_TRUE(written->find("1.fc.weight"));
}

TEST_F(Planning, ShowsAClashOfNamesBeforeAnyExport) {
    document().editor.editPlan({}, [](Plan& plan) { plan.renames = {{"net.0.", "net.1."}}; });
    settle();
    EXPECT_THAT(text("Plan summary"), HasSubstr("net.1."));
    trigger("Export");
    EXPECT_FALSE(find("Export").isEnabled());
}

TEST_F(Planning, SavesAndLoadsARecipeAndCopiesItsCommand) {
    apply("f16", "fc");
    const Plan plan = document().editor.plan();
    withFile("Save Recipe", folder / "recipe.json");
    trigger("Clear the Plan");
    withFile("Load Recipe", folder / "recipe.json");
    EXPECT_EQ(document().editor.plan(), plan);
    trigger("Copy as Command");
    EXPECT_THAT(QApplication::clipboard()->text().toStdString(), HasSubstr("--cast f16"));
}

TEST_F(Planning, SavesATensorATableAndAPicture) {
    select("net.0.fc");
    withFile("Save Tensor", folder / "w.npy");
    withFile("Save Table", folder / "all.csv");
    withFile("Save Page", folder / "page.png");
    EXPECT_TRUE(test::readFile(folder / "w.npy").ends_with(layers()[0].bytes.toString()));
    EXPECT_THAT(test::readFile(folder / "all.csv"), HasSubstr("net.1.norm.weight"));
    EXPECT_GT(QImage(fromPath(folder / "page.png")).width(), 1000);
}

TEST_F(Planning, ReplacesAFileOnlyWhenToldAndNeverTheSource) {
    const std::string original = test::readFile(source);
    test::writeFile(folder / "old.safetensors", "old");
    apply("f16");
    trigger("Export");
    type("Destination", fromPath(source));
    EXPECT_THAT(text("Problem"), HasSubstr("never replaced"));
    EXPECT_FALSE(shows("Replace what is there"));
    EXPECT_FALSE(find("Export").isEnabled());
    EXPECT_EQ(test::readFile(source), original);

    type("Destination", fromPath(folder / "old.safetensors"));
    EXPECT_FALSE(find("Export").isEnabled());
    click("Replace what is there");
    click("Export");
    EXPECT_EQ(openCheckpoint(folder / "old.safetensors")->tensors.size(), 4);
}

TEST_F(Planning, AsksAgainBeforeReplacingWhenTheSuggestedNameChanges) {
    test::writeFile(folder / "weights-copy.safetensors", "old");
    test::writeFile(folder / "weights-bf16.safetensors", "precious");
    trigger("Export");
    click("Replace what is there");
    document().editor.addRule({.cast = DType::BF16}, {});
    settle();
    EXPECT_TRUE(find<QLineEdit>("Destination").text().endsWith("weights-bf16.safetensors"));
    EXPECT_FALSE(find("Export").isEnabled());
}

TEST_F(Planning, OffersToResumeOnlyWhileSomethingIsStopped) {
    document().editor.editPlan({}, [](Plan& plan) { plan.rules = {{.cast = DType::F16}}; });
    // What Stop does, without its race against so little work.
    document().analysis.task().abandon();
    Q_EMIT document().analysis.task().stopped();
    EXPECT_TRUE(shows("Resume Analysis"));
    apply("bf16");
    EXPECT_FALSE(shows("Resume Analysis"));
}

TEST_F(Planning, SetsFileAgainstFileInAChangeOfSize) {
    const std::string before = formatBytes(fs::file_size(openFile(layers(), {{"long", std::string(50'000, 'x')}})));
    apply("bf16");
    EXPECT_THAT(text("Plan summary"), HasSubstr(before + " → "));
    trigger("Export");
    EXPECT_THAT(text("Headline"), HasSubstr(before + " → "));
}

TEST_F(Planning, ExportsWhatWasPreviewedWithoutApply) {
    choose("Convert to", "bf16");
    exportTo(folder / "out.safetensors");
    EXPECT_THAT(totalsByType(*openCheckpoint(folder / "out.safetensors")),
                ElementsAre(testing::Field(&TypeTotal::label, "bf16")));
}

TEST_F(Planning, SaysThatOnlyTheSelectionWasPreviewedAndOffersAll) {
    select("net.0.fc");
    choose("Convert to", "bf16");
    trigger("Export");
    EXPECT_THAT(text("Scope"), HasSubstr("only to the 1 selected tensor"));
    EXPECT_THAT(text("Details"), HasSubstr("1 tensor converted"));
    click("Apply to All");
    EXPECT_THAT(text("Details"), HasSubstr("4 tensors converted"));
    EXPECT_FALSE(shows("Scope"));
}

TEST_F(Planning, RefusesARuleThatWouldDoNothing) {
    trigger("Open the Sample");
    apply("int8", "embed_tokens");
    EXPECT_THAT(document().editor.plan().rules, IsEmpty());
    EXPECT_THAT(text("Plan summary"), testing::AllOf(HasSubstr("int8 was not applied"), HasSubstr("embedding")));

    trigger("Export");
    EXPECT_THAT(text("Problem"), HasSubstr("int8 was not applied"));
    EXPECT_FALSE(find("Export").isEnabled());
    click("Apply to All");
    EXPECT_TRUE(find("Export").isEnabled());
}

TEST_F(Planning, TakesATensorOutOfACastByItsOwnType) {
    apply("f32", "net.0.fc");
    EXPECT_THAT(text("Plan summary"), HasSubstr("would change nothing"));
    apply("f16");
    apply("f32", "net.0.fc");
    EXPECT_THAT(document().analysis.forecast()->types, ElementsAre("f32", "f16", "f16", "f16"));
}

TEST_F(Planning, PreviewsNothingThatCouldNotBeExported) {
    test::writeFile(folder / "broken/config.json", "{");
    drop({test::writeSafetensors(folder / "broken/model.safetensors", layers())});
    choose("Convert to", "bf16");
    EXPECT_THAT(text("Notice"), testing::AllOf(HasSubstr("could not be exported"), HasSubstr("config.json")));
    EXPECT_FALSE(shows("Previewed tensors"));
}

TEST_F(Planning, SavesNothingOverAModelsOwnFiles) {
    const fs::path config = test::writeFile(folder / "config.json", "{}");
    test::writeFile(folder / "tokenizer.json", "{}");
    apply("f16", "net.0.fc");
    for (const char* command : {"Save Recipe", "Save Tensor", "Save Table", "Save Page"}) {
        for (const fs::path& path : {config, source}) {
            const std::string content = test::readFile(path);
            std::string said;
            QTimer answers;
            QObject::connect(&answers, &QTimer::timeout, [&] {
                if (auto* box = qobject_cast<QMessageBox*>(QApplication::activeModalWidget())) {
                    said = box->text().toStdString();
                    box->accept();
                } else if (auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget())) {
                    dialog->setOption(QFileDialog::DontConfirmOverwrite);
                    find<QLineEdit>("fileNameEdit").setText(fromPath(path));
                    static_cast<QDialog*>(dialog)->accept();
                }
            });
            answers.start(1);
            trigger(command);
            waitUntil([] { return QApplication::activeModalWidget() == nullptr; });
            EXPECT_THAT(said, HasSubstr("never replaced")) << command;
            EXPECT_EQ(test::readFile(path), content) << command;
        }
    }
}

TEST_F(Planning, CompressesAnExportAndOpensIt) {
    trigger("Export");
    type("Destination", fromPath(folder / "small.safetensors"));
    choose("Compression", textOf(info(Compression::Ingot).title));
    EXPECT_THAT(text("Headline"), HasSubstr("about"));
    click("Export");
    EXPECT_LT(fs::file_size(folder / "small.safetensors.ingot"), fs::file_size(source));
    click("Compare with Source");
    EXPECT_EQ(text("Identical"), "4");
}

TEST_F(Planning, SplitsIntoShards) {
    trigger("Open the Sample");
    trigger("Export");
    type("Destination", fromPath(folder / "shards"));
    choose("Shard size", "500MB");
    EXPECT_EQ(document().editor.plan().shardSize, 500'000'000);
    find("Shard size").findChild<QLineEdit*>()->setText(QString::number(document().checkpoint().storedSize() / 2));
    press("Shard size", Qt::Key_Return);
    click("Export");
    EXPECT_TRUE(fs::exists(folder / "shards/model.safetensors.index.json"));
}

} // namespace
} // namespace ingot::ui
