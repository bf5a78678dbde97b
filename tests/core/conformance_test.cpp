// What every reader, writer and target must do. A new one is tested by being in its registry.

#include "core/convert/demo_model.h"
#include "core/convert/export.h"
#include "core/formats/registry.h"
#include "core/targets/registry.h"
#include "tests/core/onnx/sketch.h"
#include "tests/support/expect_error.h"

namespace ingot {
namespace {

using namespace test;
using testing::HasSubstr;

class Conformance : public testing::Test {
protected:
    Conformance() {
        writeDemoModel(dir / "folder");
        const onnx::Sketch graph({"y = MatMul(x, w)"}, {randomTensor("w", {256, 256})});
        sources = {openCheckpoint(dir / "folder"), openCheckpoint(writeFile(dir / "graph.onnx", graph.bytes()))};
        exportCheckpoint(Converter(sources.front()), {.renames = {{"model.layers.", "double_blocks."}}},
                         dir / "image.safetensors", false);
        sources.push_back(openCheckpoint(dir / "image.safetensors"));
    }

    [[nodiscard]] CheckpointPtr sourceFor(const Target& target) const {
        const auto found =
            std::ranges::find_if(sources, [&](const CheckpointPtr& source) { return target.takes(*source); });
        return found == sources.end() ? nullptr : *found;
    }

    /// A model in the writer's format, by way of the first target that has it.
    [[nodiscard]] fs::path writtenBy(const Writer& writer) const {
        const Target& target =
            **std::ranges::find(allTargets(), &writer, [](const Target* each) { return &each->writer(); });
        fs::path out = dir / ("written" + std::string(writer.extension));
        exportCheckpoint(Converter(sourceFor(target)), {.target = std::string(target.name())}, out, true);
        return out;
    }

    void expectExportsItsPreview(const Target& target, const Scheme& scheme) const {
        const Converter converter(sourceFor(target));
        const bool isGraph = converter.source()->folder == nullptr;
        const Plan plan{.rules = {{.only = {isGraph ? "w" : "*s.4.*"}, .scheme = scheme}},
                        .target = std::string(target.name())};
        const Outcome previewed = converter.applyChecked(plan);
        const fs::path out = dir / ("out" + std::string(target.writer().extension));
        EXPECT_GT(previewed.convertedCount(), 0);
        EXPECT_EQ(exportCheckpoint(converter, plan, out, true).modelSize, previewed.layOut(out).modelSize());
        EXPECT_EQ(fs::file_size(out), previewed.layOut(out).modelSize());
        const CheckpointPtr written = openCheckpoint(out);
        for (const Tensor& tensor : previewed.result->tensors) {
            const Tensor* read = written->find(tensor.name);
            ASSERT_NE(read, nullptr) << tensor.name;
            ASSERT_EQ(read->typeLabel(), tensor.typeLabel());
            ASSERT_TRUE(compare(tensor, *read).identical()) << tensor.name;
        }
    }

    TempDir dir;
    std::vector<CheckpointPtr> sources;
};

TEST_F(Conformance, EveryTargetExportsWhatItsPreviewShowsUnderEveryScheme) {
    for (const Target* target : allTargets()) {
        ASSERT_NE(sourceFor(*target), nullptr) << "this test needs a model for " << target->name();
        ASSERT_EQ(std::ranges::count(allWriters(), &target->writer()), 1);
        for (const Scheme& scheme : target->schemes()) {
            SCOPED_TRACE(fmt::format("{} {}", target->name(), scheme.name()));
            expectExportsItsPreview(*target, scheme);
        }
    }
}

TEST_F(Conformance, EveryWritersFileIsKnownByItsContentAndCopiedByteForByte) {
    for (const Writer* writer : allWriters()) {
        const std::string content = readFile(writtenBy(*writer));
        const CheckpointPtr reopened = openCheckpoint(writeFile(dir / "nameless", content));
        EXPECT_EQ(reopened->format, writer->name);
        EXPECT_TRUE(reopened->findings.empty());
        const fs::path copy = dir / ("copy" + std::string(writer->extension));
        exportCheckpoint(Converter(reopened), {}, copy, true);
        EXPECT_TRUE(readFile(copy) == content) << writer->name;
    }
}

TEST_F(Conformance, EveryReaderNamesAFileThatItCannotRead) {
    for (const Reader* reader : allReaders()) {
        EXPECT_FALSE(reader->probe(""));
        for (const std::string_view extension : reader->extensions) {
            for (const std::string& content : {std::string(), std::string(600, '\x7F')}) {
                const fs::path path = writeFile(dir / ("bad" + std::string(extension)), content);
                EXPECT_THAT(errorOf([&] { openCheckpoint(path); }), HasSubstr(path.string()));
            }
        }
    }
}

} // namespace
} // namespace ingot
