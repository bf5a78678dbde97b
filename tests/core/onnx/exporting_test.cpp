#include "core/convert/export.h"
#include "core/formats/onnx/data_file.h"
#include "core/formats/onnx/external_data.h"
#include "core/formats/onnx/onnx_format.h"
#include "core/formats/registry.h"
#include "tests/core/onnx/sketch.h"

namespace ingot::onnx {
namespace {

using test::randomTensor;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

/// A source of any size that must not be read.
class Unread final : public ByteSource {
public:
    explicit Unread(std::uint64_t size) : size_(size) {}
    [[nodiscard]] std::uint64_t size() const override { return size_; }
    void read(std::uint64_t /*offset*/, std::span<std::byte> /*out*/) const override { fail("read"); }

private:
    std::uint64_t size_;
};

Plan quantizing(std::string_view scheme) {
    return {.rules = {{.scheme = Scheme::parse(scheme)}}};
}

Plan casting(DType type, bool compute = false) {
    return {.rules = {{.cast = type}}, .options = compute ? Options{{"compute", ""}} : Options()};
}

class OnnxExport : public testing::Test {
protected:
    Outcome applyChecked(const Sketch& sketch, const Plan& plan) {
        return Converter(std::make_shared<Checkpoint>(sketch.open(folder))).applyChecked(plan);
    }

    /// A model whose weight lies in external data.
    Converter external() {
        const Tensor weight = randomTensor("w", {64, 64});
        test::writeFile(folder / "source.data", weight.bytes.toString());
        Sketch sketch({"y = MatMul(x, w)"}, {weight});
        ExternalRange{"source.data"}.assignTo(*sketch.graph().mutable_initializer(0));
        return Converter(std::make_shared<Checkpoint>(sketch.open(folder)));
    }

    fs::path dataOf(const char* model) { return openCheckpoint(folder / model)->files.at(1).path; }

    test::TempDir folder;
};

TEST_F(OnnxExport, KnowsWhatTheWeightsTakeOnceLoaded) {
    const Tensor weight = randomTensor("w", {256, 128});
    const auto bytesEach = [&](const Lines& nodes, const Plan& plan) {
        const Outcome outcome = applyChecked(Sketch(nodes, {weight}), plan);
        return outcome.target().loadedSize(*outcome.result) / weight.count();
    };
    const Lines tied{"e = Gather(w, x)", "t = Transpose(w)", "y = MatMul(e, t)"};
    EXPECT_EQ(bytesEach({"y = MatMul(x, w)"}, quantizing("int8")), 1);
    EXPECT_EQ(bytesEach({"y = MatMul(x, w)"}, casting(DType::F16)), 4);
    EXPECT_EQ(bytesEach({"y = Gather(w, x)"}, casting(DType::F16)), 2);
    EXPECT_EQ(bytesEach(tied, quantizing("int8")), 2);
    EXPECT_EQ(bytesEach(tied, casting(DType::F16)), 6);
}

TEST_F(OnnxExport, WhatSteersAShapeOrIsSmallIsKept) {
    const Sketch sketch({"a = Mul(big, x)", "b = Resize(x, , a)", "c = Add(b, small)", "y = MatMul(c, w)"},
                        {randomTensor("big", {256}), randomTensor("small", {8}), randomTensor("w", {16, 16})});
    const Outcome outcome = applyChecked(sketch, casting(DType::F16));
    EXPECT_THAT(outcome.decisions[0].kept, HasSubstr("steers a shape or an index, at Resize b"));
    EXPECT_THAT(outcome.decisions[1].kept, HasSubstr("too small"));
    EXPECT_EQ(outcome.after[2]->dtype, DType::F16);
    EXPECT_EQ(applyChecked(sketch, casting(DType::F16, true)).after[1]->dtype, DType::F16);
}

TEST_F(OnnxExport, AWeightWithNoFourBitFormGetsInt8) {
    const Outcome outcome =
        applyChecked(Sketch({"y = Conv(x, w)"}, {randomTensor("w", {8, 8, 3})}), quantizing("int4"));
    EXPECT_EQ(outcome.after[0]->typeLabel(), "int8");
    EXPECT_THAT(outcome.decisions[0].note, HasSubstr("int8 in place of int4:g128"));
}

TEST_F(OnnxExport, TheAxisIsFoundThroughATranspose) {
    const Outcome outcome = applyChecked(
        Sketch({"t = Transpose(w)", "y = MatMul(x, t)"}, {randomTensor("w", {10, 32})}), quantizing("int8"));
    EXPECT_EQ(outcome.after[0]->parts()[1].count(), 10);
}

TEST_F(OnnxExport, WhatCannotRunIsRefusedWithTheReason) {
    const Sketch sketch({"a = Upsample(x, x)", "y = MatMul(a, w)"}, {randomTensor("w", {16, 16})}, 9);
    EXPECT_THAT([&] { applyChecked(sketch, quantizing("fp8")); },
                failsWith("needs opset 19, and the model cannot be raised from 9: Upsample a"));
    EXPECT_THAT([&] { applyChecked(sketch, quantizing("nvfp4")); }, failsWith("no 4-bit floats"));
    EXPECT_THAT([&] { applyChecked(sketch, quantizing("int4:g512")); }, failsWith("groups of 16"));
}

TEST_F(OnnxExport, WeightsAloneAreNoModel) {
    const CheckpointPtr weights =
        openCheckpoint(test::writeSafetensors(folder / "w.safetensors", {randomTensor("w", {2})}));
    EXPECT_THAT([&] { return onnxWriter().layOut(*weights, {}); }, failsWith("no graph"));
}

TEST_F(OnnxExport, PastTwoGibibytesTheWeightsGoOutUnread) {
    Checkpoint checkpoint = Sketch({"y = MatMul(x, w)"}, {randomTensor("w", {2, 2})}).open(folder);
    Tensor& weight = checkpoint.tensors[0];
    weight.shape = {32768, 16384};
    weight.bytes = Bytes(std::make_shared<Unread>(protobufLimit + 1));
    const Output output = onnxWriter().layOut(checkpoint, {.destination = folder / "out.onnx"});
    ASSERT_THAT(output.files, SizeIs(2));
    EXPECT_EQ(output.files[0].size(), protobufLimit + 1);
    EXPECT_EQ(output.files[1].name, "out.onnx");
    EXPECT_THAT(Bytes::join(output.files[1].pieces).toString(), HasSubstr(output.files[0].name.string()));
}

TEST_F(OnnxExport, AReplacedExportGetsNewDataOfTheSameSize) {
    const Converter converter = external();
    const Plan plan = casting(DType::F16);
    const std::uint64_t size = exportCheckpoint(converter, plan, folder / "out.onnx", false).modelSize;
    const fs::path first = dataOf("out.onnx");
    EXPECT_EQ(exportCheckpoint(converter, plan, folder / "out.onnx", true).modelSize, size);
    EXPECT_EQ(converter.applyChecked(plan).layOut({}).modelSize(), size);
    EXPECT_NE(dataOf("out.onnx"), first);
    EXPECT_FALSE(fs::exists(first));
}

TEST_F(OnnxExport, DataIsSupersededOnlyIfNoOtherModelReadsIt) {
    exportCheckpoint(external(), {}, folder / "out.onnx", false);
    const fs::path data = dataOf("out.onnx");
    fs::rename(folder / "out.onnx", folder / "backup.onnx");
    EXPECT_THAT(supersededData(folder / "out.onnx"), IsEmpty());
    fs::remove(folder / "backup.onnx");
    EXPECT_THAT(supersededData(folder / "out.onnx"), ElementsAre(data.filename()));
}

TEST_F(OnnxExport, ACompressedExportReplacesOnlyItsOwnData) {
    const Converter converter = external();
    exportCheckpoint(converter, {}, folder / "out.onnx", false);
    exportCheckpoint(converter, {}, folder / "out.onnx.ingot", false);
    const fs::path first = dataOf("out.onnx.ingot");
    exportCheckpoint(converter, {}, folder / "out.onnx.ingot", true);
    EXPECT_FALSE(fs::exists(first));
    for (const char* model : {"out.onnx", "out.onnx.ingot"}) {
        EXPECT_EQ(test::valuesOf(openCheckpoint(folder / model)->tensors.at(0)),
                  test::valuesOf(converter.source()->tensors[0]));
    }
}

TEST_F(OnnxExport, TheSourceDataIsNeverReplaced) {
    const Converter converter = external();
    const std::string before = test::readFile(folder / "source.data");
    EXPECT_THROW(exportCheckpoint(converter, {}, folder / "source.data", true), Error);
    EXPECT_EQ(test::readFile(folder / "source.data"), before);
}

} // namespace
} // namespace ingot::onnx
