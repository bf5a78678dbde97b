#include "core/archive/reader.h"
#include "core/convert/pack.h"
#include "core/formats/registry.h"
#include "core/io/job.h"
#include "tests/support/expect_error.h"
#include "tests/support/fixtures.h"

#include <gmock/gmock.h>
#include <zstd.h>

#include <random>

namespace ingot {
namespace {

using namespace test;
using testing::HasSubstr;

std::string contentOf(const std::string& archive) {
    return archive::unpacked({.path = "archive", .bytes = Bytes::fromString(archive)}).bytes.toString();
}

class Archive : public testing::TestWithParam<const char*> {
protected:
    [[nodiscard]] fs::path packedModel(const std::vector<Tensor>& tensors) const {
        pack(writeSafetensors(plain, tensors), packed, false);
        return packed;
    }

    TempDir folder;
    fs::path plain = folder / "weights.safetensors";
    fs::path packed = folder / (std::string("weights.safetensors") + GetParam());
};

INSTANTIATE_TEST_SUITE_P(Forms, Archive, testing::Values(".zst", ".ingot"));

TEST_P(Archive, ServesAnyRange) {
    const Bytes bytes =
        openCheckpoint(packedModel({randomTensor("a", {300'001}, DType::BF16), randomTensor("b", {200'003})}))
            ->files.front()
            .bytes;
    const std::string original = readFile(plain);
    ASSERT_EQ(bytes.size(), original.size());
    std::mt19937_64 generator(1);
    for (int round = 0; round < 200; ++round) {
        const std::size_t offset = generator() % original.size();
        const std::size_t size = std::min(original.size() - offset, generator() % (std::size_t{2} << round % 20));
        ASSERT_TRUE(bytes.slice(offset, size).toString() == original.substr(offset, size)) << offset << "+" << size;
    }
}

TEST_P(Archive, NoFlippedBitGivesWrongBytes) {
    const std::vector<float> ones(1100, 1);
    std::string archive = readFile(packedModel({makeTensor("a", {1100}, ones), randomTensor("b", {64}, DType::BF16)}));
    const std::string original = readFile(plain);
    std::size_t refused = 0;
    for (std::size_t bit = 0; bit < 8 * archive.size(); ++bit) {
        const auto flip = [&] { archive[bit / 8] = static_cast<char>(archive[bit / 8] ^ (1 << bit % 8)); };
        flip();
        try {
            ASSERT_TRUE(contentOf(archive) == original) << "bit " << bit;
        } catch (const Error&) {
            ++refused;
        }
        flip();
    }
    // The rest are bits that the content does not depend on.
    EXPECT_GT(refused, 7 * archive.size());
}

TEST_P(Archive, NoTruncationUnpacksToWrongBytes) {
    const std::string archive =
        readFile(packedModel({makeTensor("a", {1100}, std::vector<float>(1100, 1)), randomTensor("b", {16})}));
    const fs::path out = folder / "out.safetensors";
    for (std::size_t size = 0; size < archive.size(); ++size) {
        writeFile(packed, archive.substr(0, size));
        const std::string error = errorOf([&] { unpack(packed, out, false); });
        if (fs::exists(out)) {
            // A zstd file that lost just its seek table is still whole.
            EXPECT_TRUE(compressionOf(packed) == Compression::Zstd && readFile(out) == readFile(plain)) << size;
            fs::remove(out);
        } else {
            EXPECT_THAT(error, HasSubstr(packed.string())) << size;
        }
    }
}

TEST_P(Archive, DamageNamesItsTensorsAndSparesTheRest) {
    std::vector<Tensor> tensors;
    for (const char* name : {"first", "second", "third", "fourth"}) {
        tensors.push_back(randomTensor(name, {50'000}, DType::BF16, static_cast<unsigned>(tensors.size())));
    }
    std::string archive = readFile(packedModel(tensors));
    archive[archive.size() / 8] ^= 1;
    archive[archive.size() * 5 / 8] ^= 1;
    const CheckpointPtr model = openCheckpoint(writeFile(packed, archive));
    EXPECT_THAT(errorOf([&] { valuesOf(*model->find("third")); }), HasSubstr("hits third;"));
    EXPECT_EQ(valuesOf(*model->find("second")), valuesOf(tensors[1]));
    EXPECT_EQ(valuesOf(*model->find("fourth")), valuesOf(tensors[3]));
    EXPECT_THAT(errorOf([&] { unpack(packed, folder / "out", false); }), HasSubstr("hits first, third;"));
    EXPECT_FALSE(fs::exists(folder / "out"));
}

TEST_P(Archive, TheEstimateIsCloseToTheExport) {
    const Converter converter(openCheckpoint(writeSafetensors(plain, {randomTensor("a", {1000, 1000})})));
    const Plan plan{.rules = {{.cast = DType::BF16}}};
    const auto estimate = static_cast<double>(estimateExportSize(converter.applyUnchecked(plan), packed));
    const std::uint64_t size = exportCheckpoint(converter, plan, packed, false).modelSize;
    EXPECT_EQ(size, fs::file_size(packed));
    EXPECT_NEAR(estimate / static_cast<double>(size), 1, 0.01);
    EXPECT_LT(size, compressionOf(packed) == Compression::Ingot ? 1'350'000 : 1'600'000);
}

TEST(ZstdStream, IsSpooledAtTheFirstValueAndGoesOnAfterACancel) {
    const TempDir folder;
    const Tensor tensor = randomTensor("a", {1'400'000});
    const std::string plain = readFile(writeSafetensors(folder / "a.safetensors", {tensor}));
    std::string stream(ZSTD_compressBound(plain.size()), '\0');
    stream.resize(ZSTD_compress(stream.data(), stream.size(), plain.data(), plain.size(), 1));
    writeFile(folder / "a.safetensors.zst", stream);
    Job job;
    const Job::Scope scope(job);
    const CheckpointPtr model = openCheckpoint(folder / "a.safetensors.zst");
    const Bytes& bytes = model->tensors.front().bytes;
    EXPECT_EQ(job.total(), 0);
    {
        Job cancelled;
        const Job::Scope inner(cancelled);
        cancelled.cancel();
        EXPECT_THROW((void)bytes.toString(), Cancelled);
    }
    EXPECT_TRUE(bytes.toString() == tensor.bytes.toString());
    EXPECT_EQ(job.done(), fs::file_size(folder / "a.safetensors.zst"));
    EXPECT_EQ(job.total(), job.done());
}

/// The fixture was written by the first release of the format, and must never be written again.
TEST(IngotFormat, VersionOneStillOpens) {
    const CheckpointPtr model = openCheckpoint("fixtures/version-1.safetensors.ingot");
    ASSERT_EQ(model->tensors.size(), 7);
    for (const Tensor& tensor : model->tensors) {
        const std::vector<float> values = valuesOf(tensor);
        ASSERT_EQ(values.size(), 640);
        for (std::size_t i = 0; i < values.size(); ++i) {
            ASSERT_EQ(values[i], static_cast<float>(i % 41) - 20) << tensor.name << i;
        }
    }
}

TEST(IngotFormat, ALaterVersionIsRefusedByName) {
    std::string archive = readFile("fixtures/version-1.safetensors.ingot");
    archive[8] = 2;
    EXPECT_THAT(errorOf([&] { contentOf(archive); }), HasSubstr("version 2"));
}

} // namespace
} // namespace ingot
