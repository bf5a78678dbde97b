// Times the real window on inputs that it makes in the temporary folder, which needs 3 GB free.
// Arguments name the groups and the formats to run; the exit status is 1 if a target is missed.
// With `--sweep PATH...` it times every step on those models instead.

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/system.h"
#include "tests/bench/window/inputs.h"
#include "tests/bench/window/launch.h"
#include "tests/bench/window/sweep.h"
#include "tests/bench/window/timing.h"
#include "tests/support/fixtures.h"
#include "tests/ui/driver.h"
#include "ui/document/paths.h"
#include "ui/document/text.h"
#include "ui/pages/workspace.h"
#include "ui/widgets/theme.h"

#include <QApplication>
#include <QComboBox>
#include <QElapsedTimer>
#include <QLineEdit>
#include <QProcess>
#include <QProgressBar>
#include <QPushButton>
#include <QTest>

#include <sys/resource.h>

namespace ingot::bench {
namespace {

using ui::Driver;

constexpr std::size_t repeats = 7;
bool missed = false;

/// Where a group writes its model, whose extension says the format, and its export.
struct Place {
    fs::path model;
    fs::path exported;

    [[nodiscard]] bool isGguf() const { return model.extension() == ".gguf"; }
};

double peakMebibytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_maxrss) / 1024;
}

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
    driver.document().resumeWork();
    driver.settle();
}

/// Until a label has a figure in it, and the window has painted that.
void waitForFigure(const Driver& driver, const QString& label) {
    Driver::waitUntil([&] { return driver.shows(label) && driver.text(label) != "–"; });
    QApplication::processEvents();
}

void launch(const Place& place) {
    const double empty = medianOf([](std::size_t) { return timeLaunch({}); });
    for (const auto& [count, target] : {std::pair<std::size_t, double>{300, 3}, {100'000, 10}}) {
        const QString path = ui::fromPath(writeModel(place.model, count, 16, 16));
        const double time = medianOf([&](std::size_t) { return timeLaunch(path); });
        report(fmt::format("launch, {}: {:.0f} ms over an empty window's {:.0f} ms", countOf(count, "tensor"), time,
                           empty),
               time / empty, target, "x");
    }
}

void select(const Place& place) {
    Driver driver;
    openAndScan(driver, writeModel(place.model, repeats, 4096, 4096));
    const auto timeFor = [&](std::size_t tensor, const QString& page, const std::function<void()>& action) {
        driver.document().editor.setDraft(std::nullopt);
        driver.document().selector.select({{tensor}});
        driver.trigger(page);
        return millisecondsOf(action);
    };
    const double statistics = medianOf([&](std::size_t i) {
        return timeFor((i + 1) % repeats, "Tensor", [&] {
            driver.document().selector.select({{i}});
            waitForFigure(driver, "Median");
        });
    });
    report("selecting a 4096x4096 bf16 tensor, to statistics and histogram", statistics, 50, "ms");

    for (const QString& scheme :
         place.isGguf() ? QStringList{"q8_0", "q4_0", "q4_k_m"} : QStringList{"fp8", "int8", "int4:g128", "nvfp4"}) {
        // Opened anew, so that nothing is remembered of the tensors.
        openAndScan(driver, place.model);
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

void filter(const Place& place) {
    Driver driver;
    openAndScan(driver, writeModel(place.model, 100'000, 16, 16));
    report("a filter keystroke on 100,000 tensors, grouped", slowestKeystroke(driver), 50, "ms");
    driver.trigger("Group by Name");
    report("the same in a flat list", slowestKeystroke(driver), 50, "ms");
    driver.trigger("Group by Name");
}

void stall(const Place& place) {
    Driver driver;
    driver.drop({writeModel(place.model, 32, 4096, 4096)});
    const auto scan = [&] { Driver::waitUntil([&] { return driver.document().scanner.scan() != nullptr; }); };
    report("longest stall of the GUI thread during a scan of 1 GB", timingOf(scan).longestStall, 30, "ms");

    driver.document().editor.addRule({.scheme = Scheme::parse(place.isGguf() ? "q8_0" : "int8")}, {});
    driver.trigger("Export");
    driver.type("Destination", ui::fromPath(place.exported));
    driver.find<QPushButton>("Export").click();
    Driver::waitUntil([&] { return driver.find<QProgressBar>("Export progress").value() > 0; });
    const double cancel = millisecondsOf([&] { driver.click("Cancel"); });
    if (driver.text("Headline") != "Cancelled" || fs::exists(place.exported)) {
        fail("The export was not cancelled");
    }
    report("longest stall during its export", timingOf([&] { driver.click("Export"); }).longestStall, 30, "ms");
    report("cancelling that export", cancel, 200, "ms");
}

void crowd(const Place& place) {
    Driver driver;
    driver.drop({writeModel(place.model, 100'000, 8, 32)});
    const Timing timing = timingOf([&] {
        Driver::waitUntil([&] { return driver.document().scanner.scan() != nullptr; });
        driver.document().editor.addRule({.scheme = Scheme::parse(place.isGguf() ? "q8_0" : "int8")}, {});
        driver.settle();
        driver.exportTo(place.exported);
    });
    report("longest stall during a scan, plan and export of 100,000 tensors", timing.longestStall, 30, "ms");
}

void memory(const Place& place) {
    Driver driver;
    openAndScan(driver, writeModel(place.model, 1, 128'000, 8192));
    driver.document().inspect(0);
    driver.settle();
    for (int step = 0; step < 15; ++step) {
        driver.press("Heat map", Qt::Key_Plus);
        driver.press("Heat map", Qt::Key_Down);
    }
    driver.click("Extreme");
    driver.click("Whole");
    report("peak memory, browsing and zooming a 128,000x8,192 tensor", peakMebibytes(), 512, "MiB");
}

/// Each page is opened while the values are still being scanned, as it is by someone in a hurry.
void firstFigures(const Place& place) {
    const std::size_t largeCount = place.model.extension() == ".pt" ? 16 : 1000;
    for (const auto& [count, rows, cols] : {std::tuple(largeCount, 8192UL, 8192UL), {100'000, 4, 256}}) {
        writeModel(place.model, count, rows, cols);
        const auto timeFor = [&](ui::PageId page, const std::function<bool(const Driver&)>& hasFigures) {
            Driver driver;
            driver.window.open({place.model});
            Driver::waitUntil([&] { return driver.window.workspace() != nullptr; });
            QTest::qWait(1000);
            return millisecondsOf([&] {
                driver.document().reveal(page);
                Driver::waitUntil([&] { return hasFigures(driver); });
                QApplication::processEvents();
            });
        };
        const std::string model =
            fmt::format("{} in {}", formatBytes(fs::file_size(place.model)), countOf(count, "tensor"));
        report("first figures on Schemes, " + model,
               timeFor(ui::PageId::Schemes, [](const Driver& driver) { return !driver.rows("Schemes").empty(); }), 500,
               "ms");
        report("first figures on Fit to Size, " + model,
               timeFor(ui::PageId::Budget,
                       [](const Driver& driver) { return driver.find("Size on the curve").isEnabled(); }),
               500, "ms");
    }
}

void everyPage(const Place& place) {
    Driver::patience = std::chrono::minutes(10);
    Driver driver;
    openAndScan(driver, writeModel(place.model, 100'000, 4, 256));
    driver.document().editor.addRule({.scheme = Scheme::parse(place.isGguf() ? "q8_0" : "int8")}, {});
    driver.settle();
    driver.document().compareWith(place.model);
    driver.settle();
    for (const ui::PageType& page : ui::pageTypes()) {
        driver.trigger(page.title);
    }
    report("peak memory with 100,000 tensors, a plan, and every page visited", peakMebibytes(), 400, "MiB");
}

void spectrum(const Place& place) {
    Driver driver;
    openAndScan(driver, writeModel(place.model, repeats + 1, 4096, 4096));
    driver.document().inspect(repeats);
    driver.click("Singular values");
    const double time = medianOf([&](std::size_t i) {
        return millisecondsOf([&] {
            driver.document().selector.select({{i}});
            Driver::waitUntil([&] { return driver.find("Spectrum").accessibleName().contains("stable rank"); });
        });
    });
    report("selecting a 4096x4096 matrix, to its largest 64 singular values", time, 500, "ms");
}

/// Returns whether every target was met.
bool runGroups(const QStringList& wanted) {
    const std::map<QString, void (*)(const Place&)> groups{
        {"memory", memory}, {"launch", launch},        {"select", select},   {"filter", filter},    {"stall", stall},
        {"crowd", crowd},   {"figures", firstFigures}, {"pages", everyPage}, {"spectrum", spectrum}};
    const QStringList formats{"safetensors", "gguf", "pt"};
    if (wanted.size() == 2 && groups.contains(wanted[0]) && formats.contains(wanted[1])) {
        const test::TempDir folder;
        groups.at(wanted[0])({folder / ("model." + wanted[1].toStdString()),
                              folder / (wanted[1] == "gguf" ? "export.gguf" : "export.safetensors")});
        return !missed;
    }
    const bool namesFormat = std::ranges::any_of(wanted, [&](const QString& word) { return formats.contains(word); });
    const bool namesGroup = std::ranges::any_of(wanted, [&](const QString& word) { return groups.contains(word); });
    for (const QString& format : formats) {
        if (namesFormat && !wanted.contains(format)) {
            continue;
        }
        fmt::print(".{}\n", format.toStdString());
        std::fflush(stdout);
        // Each has a process of its own, since the peak of memory is that of the whole process.
        for (const auto& [name, group] : groups) {
            if (!namesGroup || wanted.contains(name)) {
                missed = QProcess::execute(QApplication::applicationFilePath(), {name, format}) != 0 || missed;
            }
        }
    }
    return !missed;
}

} // namespace
} // namespace ingot::bench

int main(int argc, char* argv[]) {
    ingot::prepareProcess();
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
    return ingot::bench::runGroups(arguments) ? 0 : 1;
}
