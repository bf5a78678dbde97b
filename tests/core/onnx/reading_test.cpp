#include "core/formats/onnx/external_data.h"
#include "core/formats/onnx/onnx_format.h"
#include "core/formats/onnx/skim.h"
#include "core/formats/onnx/varints.h"
#include "core/formats/onnx/wire.h"
#include "core/io/system.h"
#include "core/model/values.h"
#include "tests/core/onnx/sketch.h"
#include "tests/support/every_target.h"

#include <random>

namespace ingot::onnx {
namespace {

using test::makeTensor;
using test::randomTensor;
using test::valuesOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class OnnxReading : public testing::Test {
protected:
    /// A file with one initializer `w` of this type and length, and these further fields.
    static std::string fileWith(int onnxType, std::uint64_t length, const std::string& fields) {
        const std::string tensor =
            varintField(1, length) + varintField(2, static_cast<std::uint64_t>(onnxType)) + sizedField(8, "w") + fields;
        return varintField(1, 8) + sizedField(7, sizedField(5, tensor)) + sizedField(8, varintField(2, 17));
    }

    Tensor tensorWith(DType dtype, std::uint64_t length, const std::string& fields) {
        return openBytes(folder, fileWith(onnxIdOf(dtype), length, fields)).tensors.at(0);
    }

    Checkpoint withExternal(const ExternalRange& range) {
        Sketch sketch({"y = Add(x, w)"}, {randomTensor("w", {2})});
        range.assignTo(*sketch.graph().mutable_initializer(0));
        return sketch.open(folder);
    }

    static std::string copyOf(const Checkpoint& checkpoint) {
        return Bytes::join(onnxWriter().layOut(checkpoint, {}).files.at(0).pieces).toString();
    }

    test::TempDir folder;
};

TEST_F(OnnxReading, BFloat16InInt32DataPackedOrNot) {
    std::string packed;
    appendVarint(packed, 16256);
    appendVarint(packed, 49024);
    for (const std::string& data : {sizedField(5, packed), varintField(5, 16256) + varintField(5, 49024),
                                    sizedField(5, packed.substr(0, 2)) + varintField(5, 49024)}) {
        EXPECT_THAT(valuesOf(tensorWith(DType::BF16, 2, data)), ElementsAre(1, -1));
    }
}

TEST_F(OnnxReading, DataThatDoesNotFitItsShapeIsDamage) {
    EXPECT_THAT(tensorWith(DType::F32, 2, sizedField(9, "1234")).notes().damage, HasSubstr("holds 4 bytes"));
    EXPECT_THAT(tensorWith(DType::I8, 2, varintField(5, 300)).notes().damage, HasSubstr("the 2 numbers"));
    EXPECT_THAT(tensorWith(DType::F32, ~0ULL, "").notes().damage, HasSubstr("negative"));
}

TEST_F(OnnxReading, AnUnknownTypeAndUnknownFieldsAreCopied) {
    const std::string file =
        fileWith(99, 3, sizedField(9, "abc") + sizedField(777, "tensor")) + sizedField(888, "model");
    const Checkpoint checkpoint = openBytes(folder, file);
    EXPECT_EQ(checkpoint.tensors.at(0).typeLabel(), "type 99");
    EXPECT_EQ(copyOf(checkpoint), file);
}

TEST_F(OnnxReading, TrailingBytesAreToldAndDropped) {
    const std::string file = Sketch({"y = Relu(x)"}).bytes();
    const Checkpoint checkpoint = openBytes(folder, file + std::string(16, '\0'));
    EXPECT_THAT(checkpoint.findings.at(0).message, HasSubstr("16 trailing bytes"));
    EXPECT_EQ(copyOf(checkpoint), file);
}

TEST_F(OnnxReading, ATruncatedFileShowsWhatItHas) {
    const std::string file = Sketch({"y = Add(a, b)"}, {randomTensor("a", {100}), randomTensor("b", {100})}).bytes();
    const Checkpoint checkpoint = openBytes(folder, file.substr(0, 600));
    EXPECT_TRUE(checkpoint.tensors.at(0).isReadable());
    EXPECT_FALSE(checkpoint.tensors.at(1).isReadable());
    EXPECT_THAT(checkpoint.findings.at(0).message, HasSubstr("truncated"));
    EXPECT_TRUE(checkpoint.findings.at(0).blocksExport);
}

TEST_F(OnnxReading, NoCutOfAFileGoesUnnoticed) {
    const std::string file = Sketch({"y = Add(x, w)"}, {randomTensor("w", {4})}).bytes();
    for (std::size_t size = 1; size < file.size(); ++size) {
        try {
            const Checkpoint checkpoint = openBytes(folder, file.substr(0, size));
            EXPECT_EQ(checkpoint.findings.at(0).severity, Severity::Error) << size;
        } catch (const Error& error) {
            EXPECT_THAT(error.what(), HasSubstr("model.onnx")) << size;
        }
    }
}

TEST_F(OnnxReading, NestingIsRefusedOnlyPastItsLimit) {
    const auto nested = [](int depth) {
        Sketch sketch({"y = If(x)"});
        GraphProto* graph = &sketch.graph();
        for (int level = 1; level < depth; ++level) {
            graph = &Sketch::addBody(*graph, 0, "then_branch", {"y = If(x)"}, "y");
        }
        sketch.addWeight(*graph, randomTensor("w", {2}));
        return sketch;
    };
    EXPECT_EQ(nested(nestingLimit).open(folder).tensors.size(), 1);
    EXPECT_THAT([&] { return nested(nestingLimit + 1).open(folder); }, failsWith("nest more than 100 deep"));
}

TEST_F(OnnxReading, BranchesMayShareAName) {
    Sketch sketch({"y = If(x)"});
    for (const char* branch : {"then_branch", "else_branch"}) {
        sketch.addWeight(Sketch::addBody(sketch.graph(), 0, branch, {"z = MatMul(x, w)"}, "z"),
                         randomTensor("w", {2, 2}));
    }
    const Checkpoint checkpoint = sketch.open(folder);
    EXPECT_EQ(checkpoint.find("w")->graphUse().scope, "If y: then_branch");
    EXPECT_EQ(checkpoint.find("w#2")->graphUse().scope, "If y: else_branch");
    EXPECT_THAT(checkpoint.find("w#2")->graphUse().users, ElementsAre("MatMul z"));
    EXPECT_THAT(checkpoint.findings, IsEmpty());
}

TEST_F(OnnxReading, BrokenNamesAreFindings) {
    const Checkpoint checkpoint =
        Sketch({"y = Add(w, ghost)"}, {randomTensor("w", {2}), randomTensor("w", {2})}).open(folder);
    EXPECT_THAT(checkpoint.findings.at(0).message, HasSubstr("reads ghost, which nothing defines"));
    EXPECT_THAT(checkpoint.findings.at(1).message, HasSubstr("duplicate definitions of w"));
}

TEST_F(OnnxReading, TablesGiveTheInterfaceAndTheOperators) {
    const Checkpoint checkpoint = Sketch({"a = Relu(x)", "b = Relu(a)", "y = Abs(b)"}).open(folder);
    EXPECT_THAT(checkpoint.tables.at(0).rows, testing::Contains(Lines{"opsets", "ai.onnx 17"}));
    EXPECT_THAT(checkpoint.tables.at(1).rows, ElementsAre(Lines{"x", "f32", ""}));
    EXPECT_THAT(checkpoint.tables.at(3).rows, ElementsAre(Lines{"Relu", "2"}, Lines{"Abs", "1"}));
}

TEST_F(OnnxReading, ExternalDataNeedsNoLength) {
    test::writeFile(folder / "data", makeTensor("", {4}, {1, 2, 3, 4}).bytes.toString());
    const Checkpoint checkpoint = withExternal({"data", 4});
    EXPECT_THAT(valuesOf(checkpoint.tensors.at(0)), ElementsAre(2, 3));
    EXPECT_EQ(checkpoint.files.at(checkpoint.tensors.at(0).file).path, folder / "data");
}

TEST_F(OnnxReading, ExternalDataThatCannotBeHadIsNeverRead) {
    const test::TempDir elsewhere;
    const fs::path secret = test::writeFile(elsewhere / "x", "12345678");
    test::writeFile(folder / "short", "1234");
    std::map<std::string, std::string> cases{{"/" + secret.relative_path().generic_string(), "outside"},
                                             {secret.lexically_relative(folder.path()).string(), "outside"},
                                             {"absent", "missing"},
                                             {"short", "cut short"}};
    // MinGW's library makes no links.
    if (usualShell() == Shell::Posix) {
        fs::create_symlink(secret, folder / "link");
        cases["link"] = "outside";
    }
    for (const auto& [location, cause] : cases) {
        const Checkpoint checkpoint = withExternal({location, 0, 8});
        EXPECT_THAT(checkpoint.findings.at(0).message, HasSubstr(cause));
        EXPECT_EQ(checkpoint.tensors.at(0).bytes.size(), 0);
        EXPECT_THAT([&] { copyOf(checkpoint); }, failsWith(cause));
    }
}

TEST(Varints, AnyRangeDecodesToTheLowBytes) {
    std::mt19937_64 random(1);
    for (const std::size_t width : {1U, 2U, 4U, 8U}) {
        constexpr std::size_t count = 50000;
        std::string varints;
        std::string expected;
        for (std::size_t index = 0; index < count; ++index) {
            const std::uint64_t value = random() >> random() % 64;
            appendVarint(varints, value);
            expected.append(reinterpret_cast<const char*>(&value), width);
        }
        const Bytes decoded = decodeVarints(Bytes::fromString(varints), count, width, "w");
        test::forEveryTarget([&] { EXPECT_EQ(decoded.toString(), expected); });
        for (int trial = 0; trial < 500; ++trial) {
            const std::size_t offset = random() % expected.size();
            const std::string part = expected.substr(offset, random() % 700);
            ASSERT_EQ(decoded.slice(offset, part.size()).toString(), part);
        }
        EXPECT_THAT([&] { return decodeVarints(Bytes::fromString(varints), count - 1, width, "w").toString(); },
                    failsWith("w: its data holds 50000 numbers"));
    }
}

TEST(Varints, ARunMayEndAnywhereInABlock) {
    for (std::size_t count = 2040; count < 2056; ++count) {
        const std::string ones(count - 1, '\1');
        EXPECT_EQ(decodeVarints(Bytes::fromString(ones + "\x82\1"), count, 1, "w").toString(), ones + "\x82");
    }
}

} // namespace
} // namespace ingot::onnx
