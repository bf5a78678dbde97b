#include "core/formats/registry.h"
#include "tests/ui/window_fixture.h"
#include "ui/document/text.h"

#include <QAbstractButton>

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
    void SetUp() override {
        test::writeFile(earlier, "earlier");

        driver->drop({writeHollow(folder / "in", GetParam())});
        driver->trigger("Export");
        driver->type("Destination", fromPath(destination));
        driver->click("Replace what is there");
        driver->find<QAbstractButton>("Export").click();
        Driver::waitUntil([this] { return isStaging() || !driver->isBusy(); });
    }

    [[nodiscard]] bool isStaging() const {
        return std::ranges::any_of(fs::directory_iterator(earlier.parent_path()), [](const fs::directory_entry& entry) {
            return entry.path().filename().string().starts_with('.');
        });
    }

    /// On a busy machine the export may win the race, and must then be complete.
    void expectNothingPartial() const {
        Driver::waitUntil([this] { return !isStaging(); });
        EXPECT_TRUE(fs::file_size(earlier) == std::string_view("earlier").size() ||
                    openCheckpoint(destination)->tensors.at(0).bytes.size() == weightSize);
    }

    test::TempDir folder;
    fs::path earlier = folder / (GetParam() == Source::Onnx ? "out/model.onnx" : "out/weights.safetensors");
    fs::path destination = GetParam() == Source::Folder ? earlier.parent_path() : earlier;
    std::optional<Driver> driver{std::in_place};
};

TEST_P(Stopping, ByCancelLeavesTheEarlierExport) {
    driver->click("Cancel");
    expectNothingPartial();
}

TEST_P(Stopping, ByQuittingLeavesTheEarlierExport) {
    driver.reset();
    expectNothingPartial();
}

INSTANTIATE_TEST_SUITE_P(EachKind, Stopping, testing::Values(Source::File, Source::Folder, Source::Onnx));

} // namespace
} // namespace ingot::ui
