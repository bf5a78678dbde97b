#include "core/io/system.h"

#include "core/convert/export.h"
#include "core/convert/publication.h"
#include "core/formats/registry.h"
#include "core/io/disk.h"
#include "core/io/per_thread.h"
#include "tests/support/expect_error.h"
#include "tests/support/fixtures.h"

#include <gmock/gmock.h>

#include <thread>

namespace ingot {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(System, TakesNamesForUtf8) {
    EXPECT_EQ(fs::path("é模😀"), fs::path(u8"é模😀"));
    EXPECT_EQ(fs::path(u8"é模😀").string(), "é模😀");
}

TEST(System, ExportsToALongPathInAnyScript) {
    const TempDir folder;
    const Tensor tensor = randomTensor("a\\b", {4, 8});
    const Converter converter(openCheckpoint(writeSafetensors(folder / "modèle 模型.safetensors", {tensor})));
    const fs::path deep = folder / std::string(150, 'a') / std::string(150, 'b') / "naïve 模型 😀";
    exportCheckpoint(converter, {.shardSize = 64}, deep, false);
    EXPECT_EQ(valuesOf(openCheckpoint(deep)->tensors.at(0)), valuesOf(tensor));
    EXPECT_EQ(openCheckpoint(deep)->tensors.at(0).name, tensor.name);

    removeAll(folder / std::string(150, 'a'));
    EXPECT_THAT(namesIn(folder.path()), ElementsAre("modèle 模型.safetensors"));
}

TEST(System, ReplacesAFileThatIsBeingRead) {
    const TempDir folder;
    {
        const InputFile old = InputFile::open(writeFile(folder / "notes", "old"));
        publish({Bytes::fromString("new")}, {folder / "notes", true});
        EXPECT_EQ(old.bytes.toString(), "old");
        EXPECT_TRUE(old.changedOnDisk());
    }
    EXPECT_EQ(readFile(folder / "notes"), "new");
    EXPECT_THAT(namesIn(folder.path()), ElementsAre("notes"));
}

TEST(System, TellsFilesApartByMoreThanTheirNames) {
    const TempDir folder;
    fs::create_hard_link(writeFile(folder / "a", "same"), folder / "link");
    EXPECT_TRUE(isSameFile(folder / "a", folder / "link"));
    EXPECT_FALSE(isSameFile(folder / "a", writeFile(folder / "b", "same")));
    EXPECT_EQ(moveToFreeName(folder / "a", folder / "b"), std::errc::file_exists);
}

TEST(System, HoldsALockWhileItIsOpen) {
    const TempDir folder;
    File lock = File::createLock(folder / "lock");
    EXPECT_TRUE(isLocked(folder / "lock"));
    lock = File();
    EXPECT_FALSE(isLocked(folder / "lock"));
    EXPECT_FALSE(hasProcessEnded(processId()));
}

TEST(System, ListsAFolderWithForwardSlashes) {
    const TempDir folder;
    for (const char* name : {"a", "b/c/d", "b/.git/HEAD", "out/e"}) {
        writeFile(folder / name, "");
    }
    const Listing listing = listFolder(folder.path(), folder / "out");
    EXPECT_THAT(listing.files, ElementsAre("a", "b/c/d"));
    EXPECT_THAT(listing.passedOver, ElementsAre("b/.git"));
}

TEST(System, KeepsANameFromAModelInsideItsFolder) {
    const TempDir folder;
    const bool isWindows = fs::path::preferred_separator == '\\';
    for (const char* name : {R"(..\x)", R"(a\..\..\x)", R"(\x)", R"(\\server\share\x)", R"(\\?\C:\x)", R"(C:\x)", "C:x",
                             "x:stream", ".. /x", "x.", "NUL", "a/con.bin", "COM1 .bin", "lpt²", "CONIN$", "\xff"}) {
        // Elsewhere these are ordinary names.
        EXPECT_THAT(errorOf([&] { resolveInside(folder.path(), name); }), HasSubstr(isWindows ? name : "no error"));
    }
    for (const char* name : {"../x", "/x", "a/../../x"}) {
        EXPECT_THAT(errorOf([&] { resolveInside(folder.path(), name); }), HasSubstr("outside"));
    }
    for (const char* name : {"console.bin", "com10", "./a/../b c"}) {
        EXPECT_EQ(resolveInside(folder.path(), name), folder / fs::path(name).lexically_normal());
    }
}

TEST(System, EndsAThreadsOwnObjectWithIt) {
    struct Holder {
        std::shared_ptr<int> held;
    };
    const auto shared = std::make_shared<int>();
    std::thread([&] {
        perThread<Holder>().held = shared;
        EXPECT_EQ(perThread<Holder>().held, shared);
    }).join();
    EXPECT_EQ(shared.use_count(), 1);
    EXPECT_EQ(perThread<Holder>().held, nullptr);
}

} // namespace
} // namespace ingot
