#include "tests/bench/window/sweep.h"

#include "core/io/error.h"
#include "tests/bench/window/timing.h"
#include "tests/support/fixtures.h"
#include "tests/ui/driver.h"
#include "ui/document/paths.h"

#include <QApplication>
#include <QComboBox>
#include <QDir>
#include <QLineEdit>
#include <QTest>

namespace ingot::bench {
namespace {

class Tour : private ui::Driver {
public:
    explicit Tour(QString path) : path_(std::move(path)) {}

    void run() {
        open();
        preview();
        browse();
        weigh();
        applyAndExport();
        step("close", [&] { trigger("Close"); });
    }

private:
    /// Times an action up to the painting of its result. A page that shows only a notice did not apply.
    void step(const QString& name, const std::function<void()>& action) const {
        const Timing timing = timingOf([&] {
            action();
            QApplication::processEvents();
        });
        if (!shows("Notice") && !shows("Problem")) {
            fmt::print("{}\t{}\t{:.3f}\t{:.3f}\t{:.1f}\t{:.1f}\n", path_.toStdString(), name.toStdString(),
                       timing.elapsed / 1000, timing.cpu / 1000, timing.longestStall, timing.longestStallCpu);
            std::fflush(stdout);
        }
    }

    [[nodiscard]] bool offers(const QString& conversion) const {
        return find<QComboBox>("Convert to").findText(conversion, Qt::MatchStartsWith) >= 0;
    }

    [[nodiscard]] QString eightBits() const { return offers("int8") ? "int8" : "q8_0"; }

    void open() {
        step("open", [&] {
            window.open({ui::toPath(path_)});
            waitUntil([&] { return window.workspace() != nullptr || !isBusy(); });
        });
        if (!window.workspace()) {
            fail("{}", text("Problem"));
        }
        step("scan", [&] {
            document().resumeWork();
            settle();
        });
        const std::vector<TypeTotal>& totals = document().catalog->totals;
        if (totals.empty()) {
            fail("It has no tensors");
        }
        cast_ = totals.front().label == "f16" ? "bf16" : "f16";
        const Tensor& largest = *std::ranges::max_element(document().checkpoint().tensors, {}, &Tensor::count);
        step("largest tensor", [&] {
            document().inspect(largest.id);
            settle();
        });
    }

    void preview() const {
        for (const QString scope : {"largest", "all"}) {
            for (const QString& conversion : {cast_, eightBits(), QString(offers("int4") ? "int4" : "q4_0")}) {
                if (offers(conversion)) {
                    step("preview " + conversion + ", " + scope, [&] { choose("Convert to", conversion); });
                }
            }
            choose("Convert to", "Choose");
            trigger("Select None");
        }
    }

    void browse() const {
        step("layers", [&] { trigger("Layers"); });
        step("metadata", [&] { trigger("Metadata"); });
        step("statistics table", [&] { trigger("Tensor"); });
        step("sort the table", [&] { find<QAbstractItemView>("Statistics").model()->sort(4); });
        trigger("Overview");
        step("filter by a glob", [&] { type("Filter", "*1*.weight"); });
        // Those with a digit in their name lie scattered over the tree, and no short glob names them.
        step("filter by a word", [&] { type("Filter", "1"); });
        step("select the matches", [&] {
            press("Filter", Qt::Key_Return);
            type("Filter", {});
        });
        step("flat list", [&] { trigger("Group by Name"); });
        trigger("Group by Name");
        if (!document().selector.selected().empty()) {
            step("keep the matches", [&] { trigger("Keep"); });
            step("undo", [&] { trigger("Undo"); });
            step("select none", [&] { trigger("Select None"); });
        }
    }

    void weigh() const {
        step("schemes", [&] { trigger("Schemes"); });
        step("fit to size", [&] { trigger("Fit to Size"); });
        step("compare with itself", [&] {
            document().compareWith(document().checkpoint().path);
            settle();
        });
        trigger("Overview");
    }

    /// In eight bits or, where that quantizes nothing, with the cast.
    void applyAndExport() const {
        step("select all", [&] { QTest::keyClick(&find("Tensors"), Qt::Key_A, Qt::ControlModifier); });
        choose("Convert to", eightBits());
        const QString conversion = shows("Notice") ? cast_ : eightBits();
        choose("Convert to", conversion);
        step("apply " + conversion, [&] { click("Apply to selection"); });
        trigger("Overview");
        // A virtual machine may first have to get the memory for the file's pages back from its host.
        exportAs("first export " + conversion);
        exportAs("export " + conversion);
        document().editor.undoStack().undo();
    }

    void exportAs(const QString& stepName) const {
        const test::TempDir out;
        step("export dialog", [&] { trigger("Export"); });
        if (!shows("Problem")) {
            const QString name = QFileInfo(find<QLineEdit>("Destination").text()).fileName();
            type("Destination", ui::fromPath(out / ui::toPath(name)));
            step(stepName, [&] { click("Export"); });
            if (shows("Problem")) {
                fail("{}", text("Problem"));
            }
        }
        click(shows("Close") ? "Close" : "Cancel");
    }

    QString path_;
    QString cast_;
};

} // namespace

bool sweep(const QStringList& paths) {
    ui::Driver::patience = std::chrono::hours(1);
    fmt::print("model\tstep\tseconds\tcpu_seconds\tstall_ms\tstall_cpu_ms\n");
    bool isComplete = true;
    for (const QString& path : paths) {
        try {
            Tour(path).run();
        } catch (const Error& error) {
            fmt::print(stderr, "{}: {}\n", path.toStdString(), error.what());
            isComplete = false;
        }
    }
    return isComplete;
}

} // namespace ingot::bench
