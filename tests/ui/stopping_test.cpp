#include "core/formats/registry.h"
#include "tests/ui/window_fixture.h"
#include "ui/document/paths.h"

#include <QAbstractButton>
#include <QDeadlineTimer>
#include <QThread>

#include <algorithm>

namespace ingot::ui {
namespace {

constexpr std::uint64_t weightSize = std::uint64_t{512} << 20;

enum class Source : std::uint8_t { File, Folder, Onnx };

/// A model of one tensor of bytes, which takes no room on disk.
fs::path writeHollow(const fs::path& folder, Source kind) {
    const std::string header = R"({"w":{"dtype":"U8","shape":[536870912],"data_offsets":[0,536870912]}})";
    const fs::path data = kind == Source::Onnx
                              ? test::writeFile(folder / "w.data", "")
                              : test::writeFile(folder / "weights.safetensors", test::safetensorsBytes(header));
    fs::resize_file(data, fs::file_size(data) + weightSize);
    if (kind != Source::Onnx) {
        return kind == Source::Folder ? folder : data;
    }
    const std::string shapeAndType = "\x08\x80\x80\x80\x80\x02\x10\x02";
    const std::string external = field(13, field(1, "location") + field(2, "w.data")) + "\x70\x01";
    const std::string graph = field(5, shapeAndType + field(8, "w") + external);
    return test::writeFile(folder / "m.onnx", "\x08\x08" + field(7, graph) + field(8, "\x10\x11"));
}

/// An export, caught while it writes over an earlier one.
class Stopping : public testing::TestWithParam<Source> {
protected:
    /// On a busy machine the export may end before it is stopped. It must then be whole, and there is another try.
    void expectToKeepTheEarlierExport(const std::function<void()>& stop) {
        constexpr int mostTries = 5;
        const fs::path source = writeHollow(folder / "in", GetParam());
        for (int tries = 0; tries < mostTries; ++tries) {
            fs::remove_all(earlier.parent_path());
            test::writeFile(earlier, "earlier");
            startExport(source);
            stop();
            Driver::waitUntil([this] { return !isStaging(); });
            if (fs::file_size(earlier) < 10) {
                EXPECT_EQ(test::readFile(earlier), "earlier");
                EXPECT_EQ(std::distance(fs::directory_iterator(earlier.parent_path()), {}), 1);
                return;
            }
            ASSERT_EQ(openCheckpoint(destination)->tensors.at(0).bytes.size(), weightSize);
        }
        FAIL() << "The export was never stopped";
    }

    void startExport(const fs::path& source) {
        driver.emplace();
        driver->drop({source});
        driver->trigger("Export");
        driver->type("Destination", fromPath(destination));
        driver->click("Replace what is there");
        driver->find<QAbstractButton>("Export").click();
        // With no events handled, the dialog still offers Cancel however far the export gets.
        const QDeadlineTimer deadline(Driver::patience);
        while (!isStaging() && fs::file_size(earlier) < 10 && !deadline.hasExpired()) {
            QThread::usleep(200);
        }
    }

    [[nodiscard]] bool isStaging() const {
        return std::ranges::any_of(fs::directory_iterator(earlier.parent_path()), [](const fs::directory_entry& entry) {
            return entry.path().filename().string().starts_with('.');
        });
    }

    test::TempDir folder;
    fs::path earlier = folder / (GetParam() == Source::Onnx ? "out/model.onnx" : "out/weights.safetensors");
    fs::path destination = GetParam() == Source::Folder ? earlier.parent_path() : earlier;
    std::optional<Driver> driver;
};

TEST_P(Stopping, ByCancelLeavesTheEarlierExport) {
    expectToKeepTheEarlierExport([this] { driver->click("Cancel"); });
    EXPECT_EQ(driver->text("Headline"), "Cancelled");
}

TEST_P(Stopping, ByQuittingLeavesTheEarlierExport) {
    expectToKeepTheEarlierExport([this] { driver.reset(); });
}

INSTANTIATE_TEST_SUITE_P(EachKind, Stopping, testing::Values(Source::File, Source::Folder, Source::Onnx));

} // namespace
} // namespace ingot::ui
