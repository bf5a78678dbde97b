#include "tests/ui/window_fixture.h"
#include "ui/document/text.h"

#include <QAbstractButton>

#include <algorithm>

namespace ingot::ui {
namespace {

/// An export of a file or of a folder, caught while it writes over an earlier one.
class Stopping : public testing::TestWithParam<bool> {
protected:
    static constexpr std::uint64_t size = std::uint64_t{512} << 20;

    void SetUp() override {
        const std::string header = R"({"w":{"dtype":"U8","shape":[536870912],"data_offsets":[0,536870912]}})";
        const fs::path source = test::writeFile(folder / "in/weights.safetensors", test::safetensorsBytes(header));
        fs::resize_file(source, fs::file_size(source) + size);
        test::writeFile(earlier, "earlier");

        driver->drop({GetParam() ? source.parent_path() : source});
        driver->trigger("Export");
        driver->type("Destination", fromPath(GetParam() ? earlier.parent_path() : earlier));
        driver->click("Replace what is there");
        driver->find<QAbstractButton>("Export").click();
        Driver::waitUntil([this] { return isStaging() || !driver->isBusy(); });
    }

    [[nodiscard]] bool isStaging() const {
        const fs::path place = GetParam() ? folder.path() : earlier.parent_path();
        return std::ranges::any_of(fs::directory_iterator(place), [](const fs::directory_entry& entry) {
            return entry.path().filename().string().starts_with('.');
        });
    }

    /// On a busy machine the export may win the race, and must then be complete.
    void expectNothingPartial() const {
        Driver::waitUntil([this] { return !isStaging(); });
        EXPECT_TRUE(fs::file_size(earlier) > size || test::readFile(earlier) == "earlier");
    }

    test::TempDir folder;
    fs::path earlier = folder / (GetParam() ? "out/model.safetensors" : "out/copy.safetensors");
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

INSTANTIATE_TEST_SUITE_P(FileOrFolder, Stopping, testing::Bool());

} // namespace
} // namespace ingot::ui
