// Times the real window on inputs that it makes in the temporary folder, which needs 3 GB free.
// Arguments name the groups to run; the exit status is 1 if a target is missed.
// With `--sweep PATH...` it times every step on those models instead.

#include "core/io/error.h"
#include "core/io/job.h"
#include "tests/bench/window/inputs.h"
#include "tests/bench/window/launch.h"
#include "tests/bench/window/sweep.h"
#include "tests/bench/window/timing.h"
#include "tests/support/fixtures.h"
#include "tests/ui/driver.h"
#include "ui/document/text.h"
#include "ui/widgets/theme.h"

#include <QApplication>
#include <QComboBox>
#include <QElapsedTimer>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QTest>

#include <sys/resource.h>

namespace ingot::bench {
namespace {

using ui::Driver;

constexpr std::size_t repeats = 7;
bool missed = false;

void report(std::string_view what, double figure, double target, std::string_view unit) {
    missed = missed || figure > target;
    fmt::print("{:<68} {:>7.1f} {:<3}  at most {:>3g}  {}\n", what, figure, unit, target,
               figure <= target ? "ok" : "MISSED");
    std::fflush(stdout);
}

double millisecondsOf(const std::function<void()>& action) {
    QElapsedTimer timer;
    timer.start();
    action();
    return static_cast<double>(timer.nsecsElapsed()) / 1e6;
}

double medianOf(const std::function<double(std::size_t)>& measure) {
    std::array<double, repeats> times{};
    for (std::size_t i = 0; i < repeats; ++i) {
        times[i] = measure(i);
    }
    std::ranges::sort(times);
    return times[repeats / 2];
}

void openAndScan(Driver& driver, const fs::path& path) {
    driver.drop({path});
    driver.document().resumeAnalysis();
    driver.settle();
}

/// Until a label has a figure in it, and the window has painted that.
void waitForFigure(const Driver& driver, const QString& label) {
    Driver::waitUntil([&] { return driver.shows(label) && driver.text(label) != "–"; });
    QApplication::processEvents();
}

void launch(const fs::path& folder) {
    const double empty = medianOf([](std::size_t) { return timeLaunch({}); });
    for (const auto& [count, target] : {std::pair<std::size_t, double>{300, 3}, {100'000, 10}}) {
        const QString path = ui::fromPath(writeModel(folder / "launch.safetensors", count, 16, 16));
        const double time = medianOf([&](std::size_t) { return timeLaunch(path); });
        report(fmt::format("launch, {}: {:.0f} ms over an empty window's {:.0f} ms", countOf(count, "tensor"), time,
                           empty),
               time / empty, target, "x");
    }
}

void select(const fs::path& folder) {
    Driver driver;
    openAndScan(driver, writeModel(folder / "square.safetensors", repeats, 4096, 4096));
    const auto timeFor = [&](std::size_t tensor, const QString& page, const std::function<void()>& action) {
        driver.document().setDraft(std::nullopt);
        driver.document().select({{tensor}});
        driver.trigger(page);
        return millisecondsOf(action);
    };
    const double statistics = medianOf([&](std::size_t i) {
        return timeFor((i + 1) % repeats, "Tensor", [&] {
            driver.document().select({{i}});
            waitForFigure(driver, "Median");
        });
    });
    report("selecting a 4096x4096 bf16 tensor, to statistics and histogram", statistics, 50, "ms");

    for (const QString scheme : {"fp8", "int8", "int4:g128", "nvfp4"}) {
        // Opened anew, so that nothing is remembered of the tensors.
        openAndScan(driver, folder / "square.safetensors");
        auto& list = driver.find<QComboBox>("Convert to");
        const double preview = medianOf([&](std::size_t i) {
            return timeFor(i, "Preview", [&] {
                Q_EMIT list.activated(list.findText(scheme, Qt::MatchStartsWith));
                waitForFigure(driver, "Largest error");
            });
        });
        report(fmt::format("picking {} for it, to the preview", scheme.toStdString()), preview, 150, "ms");
    }
}

/// The median time of the slowest key of a phrase.
double slowestKeystroke(const Driver& driver) {
    const QString typed = "experts.12 up";
    double slowest = 0;
    for (qsizetype length = 0; length < typed.size(); ++length) {
        const auto keystroke = [&] {
            QTest::keyClicks(&driver.find("Filter"), typed.sliced(length, 1));
            QApplication::processEvents();
        };
        const double time = medianOf([&](std::size_t) {
            driver.type("Filter", typed.first(length));
            return millisecondsOf(keystroke);
        });
        slowest = std::max(slowest, time);
    }
    return slowest;
}

void filter(const fs::path& folder) {
    Driver driver;
    openAndScan(driver, writeModel(folder / "many.safetensors", 100'000, 16, 16));
    report("a filter keystroke on 100,000 tensors, grouped", slowestKeystroke(driver), 50, "ms");
    driver.trigger("Group by Name");
    report("the same in a flat list", slowestKeystroke(driver), 50, "ms");
    driver.trigger("Group by Name");
}

void stall(const fs::path& folder) {
    Driver driver;
    driver.drop({writeModel(folder / "large.safetensors", 32, 4096, 4096)});
    const auto scan = [&] { Driver::waitUntil([&] { return driver.document().scan() != nullptr; }); };
    report("longest stall of the GUI thread during a scan of 1 GB", timingOf(scan).longestStall, 30, "ms");

    driver.document().addRule({.scheme = Scheme::parse("int8")}, {});
    driver.trigger("Export");
    driver.type("Destination", ui::fromPath(folder / "int8.safetensors"));
    driver.find<QPushButton>("Export").click();
    Driver::waitUntil([&] { return driver.find<QProgressBar>("Export progress").value() > 0; });
    const double cancel = millisecondsOf([&] { driver.click("Cancel"); });
    if (driver.text("Headline") != "Cancelled" || fs::exists(folder / "int8.safetensors")) {
        fail("The export was not cancelled");
    }
    report("longest stall during its export", timingOf([&] { driver.click("Export"); }).longestStall, 30, "ms");
    report("cancelling that export", cancel, 200, "ms");
}

void crowd(const fs::path& folder) {
    Driver driver;
    driver.drop({writeModel(folder / "many.safetensors", 100'000, 16, 16)});
    const Timing timing = timingOf([&] {
        Driver::waitUntil([&] { return driver.document().scan() != nullptr; });
        driver.document().addRule({.scheme = Scheme::parse("int8")}, {});
        driver.settle();
        driver.exportTo(folder / "int8.safetensors");
    });
    report("longest stall during a scan, plan and export of 100,000 tensors", timing.longestStall, 30, "ms");
}

void memory(const fs::path& folder) {
    Driver driver;
    openAndScan(driver, writeModel(folder / "huge.safetensors", 1, 128'000, 8192));
    driver.document().inspect(0);
    driver.settle();
    for (int step = 0; step < 15; ++step) {
        driver.press("Heat map", Qt::Key_Plus);
        driver.press("Heat map", Qt::Key_Down);
    }
    driver.click("Extreme");
    driver.click("Whole");
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    report("peak memory, browsing and zooming a 128,000x8,192 tensor", static_cast<double>(usage.ru_maxrss) / 1024, 512,
           "MiB");
}

void runGroups(const QStringList& wanted) {
    // Memory comes first, since the peak is that of the whole process.
    for (const auto& [name, group] : {std::pair{"memory", &memory},
                                      {"launch", &launch},
                                      {"select", &select},
                                      {"filter", &filter},
                                      {"stall", &stall},
                                      {"crowd", &crowd}}) {
        if (wanted.isEmpty() || wanted.contains(name)) {
            group(test::TempDir().path());
        }
    }
}

} // namespace
} // namespace ingot::bench

int main(int argc, char* argv[]) {
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("ingot");
    const QStringList arguments = QApplication::arguments().sliced(1);
    if (arguments.value(0) == "--launch") {
        return ingot::bench::runLaunched(arguments.value(1));
    }
    const ingot::test::TempDir settings;
    qputenv("XDG_CONFIG_HOME", settings.path().c_str());
    ingot::ui::installTheme();
    if (arguments.value(0) == "--sweep") {
        return ingot::bench::sweep(arguments.sliced(1)) ? 0 : 1;
    }
    ingot::bench::runGroups(arguments);
    return ingot::bench::missed ? 1 : 0;
}
