// Running the model: whether it is still good, and tuning it.

#include "core/convert/evaluate.h"
#include "core/convert/plan_edits.h"
#include "core/formats/registry.h"
#include "tests/ui/window_fixture.h"
#include "ui/document/forecast.h"
#include "ui/document/text.h"

#include <QAbstractButton>
#include <QPlainTextEdit>
#include <QTabWidget>
#include <QTextBlock>

namespace ingot::ui {
namespace {

class Outputs : public Window {
protected:
    Outputs() {
        click("Try the Sample");
        const fs::path calibration = test::writeFile(folder / "calibration.txt", story + story + story);
        document().editor.editPlan({}, [&](Plan& plan) { plan.calibrationText = calibration.string(); });
    }

    void pasteStory() const {
        inDialog([this] { click("Own Text"); },
                 [this] {
                     find<QPlainTextEdit>("Text").setPlainText(QString::fromStdString(story));
                     find<QAbstractButton>("OK").click(); // Without waiting for the built-in text to be run.
                 });
    }

    const std::string story = "The <b>café</b> opens at nine,\nand closes when the last guest has gone home to bed.";
};

TEST_F(Outputs, OfferTuningWhenPoorAndThenJudgeTheExport) {
    choose("Runtime", "llama.cpp");
    document().editor.addRule({.scheme = Scheme::parse("q2_k:pure")}, {});
    trigger("Preview");
    find<QAbstractButton>("Is It Still Good?").click();
    pasteStory();
    click("Tune It");
    EXPECT_EQ(document().editor.plan().rules.at(0).fit, Fit::Tuned);
    EXPECT_FALSE(shows("Tune It"));

    exportTo(folder / "tuned.gguf");
    click("Compare with Source");
    EXPECT_THAT(text("Detail"), HasSubstr("by its outputs"));
    EXPECT_TRUE(shows("Verdict"));
}

TEST_F(Outputs, AreThoseOfTheExportWithTheChangedTokensMarked) {
    choose("Convert to", "int4:g32");
    find<QAbstractButton>("Is It Still Good?").click();
    pasteStory();
    const std::string previewed = text("KL divergence");
    const QPlainTextEdit& shown = find<QPlainTextEdit>("Text");
    EXPECT_EQ(shown.toPlainText().toStdString(), story);
    int marked = 0;
    for (QTextBlock block = shown.document()->begin(); block.isValid(); block = block.next()) {
        for (const QTextLayout::FormatRange& range : block.textFormats()) {
            marked += range.format.toolTip().isEmpty() ? 0 : 1;
        }
    }
    EXPECT_GT(marked, 0);

    click("Is It Still Good?");
    exportTo(folder / "int4");
    const OutputComparison real =
        compareOutputs(document().catalog->checkpoint, openCheckpoint(folder / "int4"), story);
    EXPECT_GT(real.kl, 0);
    EXPECT_THAT(previewed, testing::StartsWith(formatNumber(real.kl, 3) + " ±"));

    click("Compare with Source");
    qobject_cast<QTabWidget*>(find("Kind of difference").parent())->setCurrentIndex(3);
    pasteStory();
    EXPECT_EQ(text("KL divergence"), previewed);
    EXPECT_EQ(text("Verdict"), real.verdict());
}

TEST_F(Outputs, AreTunedOnlyOnceAskedForAndThenExported) {
    choose("Convert to", "int4:g32");
    const std::string untuned = text("Weight error (SQNR)");
    choose("How scales are fitted", "tuned");
    EXPECT_THAT(text("Detail"), HasSubstr("shown untuned; Apply tunes it, in about"));
    EXPECT_EQ(text("Weight error (SQNR)"), untuned);

    // Export is pressed while the tuning is still to come.
    document().editor.applyDraft({});
    waitUntil([this] { return !document().editor.isAddingRule(); });
    document().analysis.task().abandon();
    exportTo(folder / "tuned");
    click("Close");
    EXPECT_THAT(text("Detail"), HasSubstr("adjusted"));
    const Outcome outcome(document().analysis.forecast()->conversion);
    const CheckpointPtr written = openCheckpoint(folder / "tuned");
    for (const Tensor& tensor : outcome.result->tensors) {
        EXPECT_TRUE(compare(tensor, *written->find(tensor.name)).identical()) << tensor.name;
    }
}

TEST_F(Outputs, FitASizeByTheirEffect) {
    trigger("Fit to Size");
    click("Tune");
    click("Use This Plan");
    EXPECT_TRUE(asksToTune(document().editor.plan()));
    EXPECT_TRUE(document().analysis.forecast()->isExact);
    EXPECT_TRUE(shows("Previewed tensors"));
}

TEST_F(Outputs, AreNotOfferedForWhatCannotBeRun) {
    trigger("Undo");
    openFile(layers());
    choose("Convert to", "int8");
    EXPECT_FALSE(shows("Is It Still Good?"));
    choose("How scales are fitted", "tuned");
    EXPECT_THAT(text("Notice"), HasSubstr("Choose another fit"));
}

} // namespace
} // namespace ingot::ui
