#include "core/formats/onnx/contents.h"

#include "tests/core/onnx/sketch.h"

namespace ingot::onnx {
namespace {

using test::makeTensor;
using test::randomTensor;
using testing::ElementsAre;
using testing::IsEmpty;

Tensor matrix(DType dtype = DType::F32) {
    return randomTensor("w", {40, 6}, dtype);
}

DType declaredType(const ValueInfoProto& value) {
    return dtypeOf(value.type().tensor_type().elem_type());
}

TEST(StoreCasts, CastsBackOnceForAllReaders) {
    Sketch sketch({"a = MatMul(x, w)", "y = Add(a, w)"}, {matrix()});
    sketch.run(storeCasts, "w", matrix(DType::F16));
    EXPECT_THAT(sketch.lines(), ElementsAre("w_f32 = Cast(w) to=f32", "a = MatMul(x, w_f32)", "y = Add(a, w_f32)"));
    EXPECT_THAT(sketch.weights(), ElementsAre("w f16 [40, 6]"));
}

TEST(StoreCasts, RetypesAWeightThatIsAlsoAnInput) {
    Sketch sketch({"y = MatMul(x, w)"}, {matrix()});
    declare(*sketch.graph().mutable_input(), "w");
    sketch.run(storeCasts, "w", matrix(DType::BF16));
    EXPECT_EQ(declaredType(sketch.graph().input(1)), DType::BF16);
}

TEST(StoreCasts, AWeightInHalfStopsBeingAnInput) {
    Sketch sketch({"y = MatMul(x, w)"}, {matrix()});
    declare(*sketch.graph().mutable_input(), "w");
    sketch.run(storeCasts, "w", matrix(DType::F16));
    EXPECT_EQ(sketch.graph().input_size(), 1);
}

TEST(StoreCasts, AnOutputKeepsItsNameAndType) {
    Sketch sketch({}, {randomTensor("y", {4})});
    sketch.run(storeCasts, "y", randomTensor("y", {4}, DType::F16));
    EXPECT_THAT(sketch.lines(), ElementsAre("y = Cast(y_f16) to=f32"));
    EXPECT_EQ(declaredType(sketch.graph().output(0)), DType::F32);
}

TEST(StoreCasts, TakesNoNameThatABodyHas) {
    Sketch sketch({"y = If(x)"}, {matrix()});
    const GraphProto& body = Sketch::addBody(sketch.graph(), 0, "then_branch", {"w_f32 = Relu(w)"}, "w_f32");
    sketch.run(storeCasts, "w", matrix(DType::F16));
    EXPECT_THAT(linesOf(body.node()), ElementsAre("w_f32 = Relu(w_f32_2)"));
}

TEST(AbsorbCasts, UndoesAStoredCast) {
    Sketch sketch({"wide = Cast(w) to=f32", "y = MatMul(x, wide)"}, {matrix(DType::F16)});
    sketch.run(absorbCasts, "w", matrix());
    EXPECT_THAT(sketch.lines(), ElementsAre("y = MatMul(x, w)"));
    EXPECT_THAT(sketch.weights(), ElementsAre("w f32 [40, 6]"));
}

TEST(DropTensors, RemovesOnlyWhatNothingReads) {
    Sketch sketch({"y = MatMul(x, w)"}, {matrix(), randomTensor("spare", {2})});
    sketch.run(dropTensors, "spare", std::nullopt);
    EXPECT_THAT(sketch.weights(), ElementsAre("w f32 [40, 6]"));
    EXPECT_THAT([&] { sketch.run(dropTensors, "w", std::nullopt); }, failsWith("MatMul y still reads it"));
}

TEST(StoreLinear, UsesDequantizeLinearOnTheAxisOfTheOutputs) {
    Sketch sketch({"y = Gemm(x, w) transB=1"}, {randomTensor("w", {48, 128})});
    sketch.run(storeLinear, "w", quantizedIn(sketch, "w", "int8"));
    EXPECT_THAT(sketch.lines(),
                ElementsAre("w = DequantizeLinear(w_quantized, w_scale) axis=0", "y = Gemm(x, w) transB=1"));
    EXPECT_THAT(sketch.weights(), ElementsAre("w_quantized i8 [48, 128]", "w_scale f32 [48]"));
}

TEST(StoreLinear, UsesCastAndMulAtAnOldOpset) {
    Sketch sketch({"y = ConvTranspose(x, w)"}, {randomTensor("w", {8, 5, 3, 3})}, 9);
    sketch.run(storeLinear, "w", quantizedIn(sketch, "w", "int8"));
    EXPECT_THAT(sketch.lines(), ElementsAre("w_quantized_f32 = Cast(w_quantized) to=f32",
                                            "w = Mul(w_quantized_f32, w_scale)", "y = ConvTranspose(x, w)"));
    EXPECT_THAT(sketch.weights(), ElementsAre("w_quantized i8 [8, 5, 3, 3]", "w_scale f32 [5, 1, 1]"));
}

TEST(StoreCodes, PadsTheLastBlockAndSharesTheCodes) {
    Sketch sketch({"a = MatMul(x, w)", "y = MatMul(a, w)"}, {matrix()});
    sketch.run(storeCodes, "w", quantizedIn(sketch, "w", "int4:g16:asym"));
    EXPECT_THAT(sketch.lines(),
                ElementsAre("a = MatMulNBits(x, w, w_scales, w_zero_points) K=40 N=6 bits=4 block_size=16",
                            "y = MatMulNBits(a, w, w_scales, w_zero_points) K=40 N=6 bits=4 block_size=16"));
    EXPECT_THAT(sketch.weights(), ElementsAre("w u8 [6, 3, 8]", "w_scales f32 [6, 3]", "w_zero_points u8 [6, 2]"));
    EXPECT_EQ(sketch.model.proto.opset_import(1).domain(), "com.microsoft");
}

TEST(StoreCodes, TakesAGemmApart) {
    Sketch sketch({"y = Gemm(x, w, c) transA=1 alpha=0.5"}, {matrix(), randomTensor("c", {6})});
    sketch.run(storeCodes, "w", quantizedIn(sketch, "w", "int4:g32"));
    EXPECT_THAT(sketch.lines(),
                ElementsAre("y_transposed = Transpose(x)", "y_alpha = Mul(y_transposed, y_factor)",
                            "y_product = MatMulNBits(y_alpha, w, w_scales) K=40 N=6 bits=4 block_size=32",
                            "y = Add(y_product, c)"));
}

TEST(UnpackWeights, UndoesEachFormThatIsWritten) {
    struct Form {
        const char* scheme;
        std::int64_t opset;
        void (*store)(Model&, Changes);
    };
    for (const Form form :
         {Form{"int8", 17, storeLinear}, {"int8:asym", 11, storeLinear}, {"int4:g16:asym", 17, storeCodes}}) {
        for (const char* node : {"y = MatMul(x, w)", "y = Gemm(x, w) transB=1"}) {
            Sketch sketch({node}, {matrix()}, form.opset);
            const Tensor quantized = quantizedIn(sketch, "w", form.scheme);
            sketch.run(form.store, "w", quantized);
            sketch.run(unpackWeights, "w", matrix());
            const bool wasGemm = form.store == storeCodes && std::string_view(node).ends_with("transB=1");
            const Lines restored{"w_transposed = Transpose(w)", "y = MatMul(x, w_transposed)"};
            EXPECT_EQ(sketch.lines(), wasGemm ? restored : Lines{node}) << form.scheme;
            EXPECT_THAT(sketch.weights(), ElementsAre("w f32 [40, 6]"));
            EXPECT_EQ(test::valuesOf(Contents(sketch.model).tensors.at(0)), test::valuesOf(quantized));
        }
    }
}

TEST(StoreCodes, LooksUpCodesAndScalesThemAfterwards) {
    Sketch sketch({"y = Gather(w, x)"}, {matrix()}, 11);
    sketch.run(storeCodes, "w", quantizedIn(sketch, "w", "int8"));
    EXPECT_THAT(sketch.lines(), ElementsAre("rows = Gather(w, x) axis=0", "floats = Cast(rows) to=f32",
                                            "steps = Gather(w_scale, x) axis=0", "column = Unsqueeze(steps) axes=[-1]",
                                            "y = Mul(floats, column)"));
}

TEST(UnpackWeights, UndoesLayersThatReadCodes) {
    const Lines lines{"a = Gather(w, x)", "w_transposed = Transpose(w)", "y = MatMul(a, w_transposed)"};
    for (const std::int64_t opset : {11, 13, 18}) {
        for (const char* scheme : {"int8", "int8:asym", "int4:g32"}) {
            Sketch sketch(lines, {randomTensor("w", {200, 64})}, opset);
            const Tensor quantized = quantizedIn(sketch, "w", scheme);
            sketch.run(storeCodes, "w", quantized);
            sketch.run(unpackWeights, "w", quantized);
            EXPECT_THAT(sketch.weights(), ElementsAre("w f32 [200, 64]")) << scheme;
            EXPECT_THAT(sketch.lines(), ElementsAre(lines[0], testing::EndsWith("Transpose(w)"),
                                                    testing::StartsWith("y = MatMul(a, w_transposed")));
            EXPECT_EQ(test::valuesOf(Contents(sketch.model).tensors.at(0)), test::valuesOf(quantized));
        }
    }
}

TEST(UnpackWeights, LeavesAScaleThatOthersShare) {
    Sketch sketch({"w = DequantizeLinear(q, s)", "y = Mul(w, s)"},
                  {test::rawTensor<std::int8_t>("q", {2}, DType::I8, {1, -2}), makeTensor("s", {}, {0.5F})});
    sketch.run(unpackWeights, "w", makeTensor("w", {2}, {0.5F, -1}));
    EXPECT_THAT(sketch.weights(), ElementsAre("s f32 []", "w f32 [2]"));
}

TEST(RaiseIrVersion, WeightsStopBeingInputsOnlyWhereTheyHadToBe) {
    for (const int version : {3, 4}) {
        Sketch sketch({"y = MatMul(x, w)"}, {matrix()});
        declare(*sketch.graph().mutable_input(), "w");
        sketch.model.proto.set_ir_version(version);
        raiseIrVersion(sketch.model, 4);
        EXPECT_EQ(sketch.graph().input_size(), version == 3 ? 1 : 2);
    }
}

TEST(RaiseOpset, TurnsAttributesIntoInputs) {
    Sketch sketch(
        {"a = Unsqueeze(x) axes=[0,2]", "b = Clip(a) max=6.0", "c, d = Split(b)", "y = ReduceMean(c) axes=[1]"}, {},
        10);
    raiseOpset(sketch.model, 19);
    EXPECT_THAT(sketch.lines(), ElementsAre("a = Unsqueeze(x, axes)", "b = Clip(a, , max)",
                                            "c, d = Split(b) num_outputs=2", "y = ReduceMean(c, axes_2)"));
    EXPECT_THAT(sketch.weights(), ElementsAre("axes i64 [2]", "max f32 []", "axes_2 i64 [1]"));
    EXPECT_EQ(sketch.model.proto.opset_import(0).version(), 19);
    EXPECT_EQ(sketch.model.proto.ir_version(), 9);
}

TEST(RaiseOpset, KeepsTheMeaningOfSoftmax) {
    Sketch sketch({"a = Softmax(x) axis=-1", "y = Softmax(a)"}, {}, 11);
    raiseOpset(sketch.model, 13);
    EXPECT_THAT(sketch.lines(),
                ElementsAre("a = Softmax(x) axis=-1", "y_shape = Shape(a)", "y_rows = Flatten(a) axis=1",
                            "y_flat = Softmax(y_rows) axis=-1", "y = Reshape(y_flat, y_shape)"));
}

TEST(RaiseOpset, RefusesANodeThatCannotBeRestated) {
    Sketch sketch({"y = Upsample(x, x)"}, {}, 9);
    EXPECT_THAT([&] { raiseOpset(sketch.model, 13); }, failsWith("Upsample y would change its meaning at opset 10"));
}

TEST(ComputeInHalf, DropsStoredCastsAndKeepsTheInterface) {
    Sketch sketch({"wide = Cast(w) to=f32", "a = MatMul(x, wide)", "y = Relu(a)"}, {matrix(DType::F16)});
    declare(*sketch.graph().mutable_value_info(), "a");
    computeInHalf(sketch.model);
    EXPECT_THAT(sketch.lines(), ElementsAre("x_f16 = Cast(x) to=f16", "a = MatMul(x_f16, w)", "y_f16 = Relu(a)",
                                            "y = Cast(y_f16) to=f32"));
    EXPECT_EQ(declaredType(sketch.graph().value_info(0)), DType::F16);
    EXPECT_EQ(declaredType(sketch.graph().output(0)), DType::F32);
}

TEST(ComputeInHalf, AMaskStaysInSingleUpToTheSoftmax) {
    Sketch sketch({"a = Mul(x, lowest)", "b = Add(a, x)", "c = Softmax(b)", "y = Relu(c)"},
                  {makeTensor("lowest", {}, {-3.4028235e38F})});
    computeInHalf(sketch.model);
    EXPECT_THAT(sketch.lines(), ElementsAre("a = Mul(x, lowest)", "b = Add(a, x)", "c = Softmax(b)",
                                            "c_f16 = Cast(c) to=f16", "y_f16 = Relu(c_f16)", "y = Cast(y_f16) to=f32"));
}

TEST(ComputeInHalf, ArithmeticOnSizesStaysInSingle) {
    const Lines lines{"a = Mul(x, two)", "b = Floor(a)", "size = Cast(b) to=i64", "y = ConstantOfShape(size)"};
    Sketch sketch(lines, {makeTensor("two", {}, {2})});
    computeInHalf(sketch.model);
    EXPECT_EQ(sketch.lines(), lines);
}

TEST(ComputeInHalf, AKeptWeightKeepsItsLayerInSingle) {
    Sketch sketch({"y = MatMul(x, w)"}, {matrix()});
    computeInHalf(sketch.model);
    EXPECT_THAT(sketch.lines(), ElementsAre("y = MatMul(x, w)"));
}

TEST(ComputeInHalf, AWideValueStaysWideInAFunction) {
    Sketch sketch({"y = Mask(x, lowest)"}, {makeTensor("lowest", {}, {-3.4028235e38F})});
    FunctionProto& function = *sketch.model.proto.add_functions();
    function.set_name("Mask");
    function.add_input("p");
    function.add_input("q");
    function.add_output("r");
    declare(*function.mutable_value_info(), "p");
    addNodes(*function.mutable_node(), {"r = Mul(p, q)"});
    computeInHalf(sketch.model);
    EXPECT_THAT(linesOf(function.node()), ElementsAre("r = Mul(p, q)"));
}

TEST(ComputeInHalf, AnUnknownOperatorGetsWhatItHad) {
    Sketch sketch({"a = Relu(x)", "b = Mystery(a)", "y = Relu(b)"});
    computeInHalf(sketch.model);
    EXPECT_THAT(sketch.lines(), ElementsAre("x_f16 = Cast(x) to=f16", "a = Relu(x_f16)", "a_f32 = Cast(a) to=f32",
                                            "b = Mystery(a_f32)", "y = Relu(b)"));
}

TEST(ComputeInHalf, ABodyReadsOuterValuesInHalf) {
    Sketch sketch({"a = Relu(x)", "y = If(flag)"});
    declare(*sketch.graph().mutable_input(), "flag", DType::Bool);
    const GraphProto& body = Sketch::addBody(sketch.graph(), 1, "then_branch", {"b = Neg(a)"}, "b");
    computeInHalf(sketch.model);
    EXPECT_THAT(linesOf(body.node()), ElementsAre("b_f16 = Neg(a)", "b = Cast(b_f16) to=f32"));
    EXPECT_THAT(sketch.weights(), IsEmpty());
}

} // namespace
} // namespace ingot::onnx
