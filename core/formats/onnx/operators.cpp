#include "core/formats/onnx/operators.h"

#include "core/io/text.h"

#include <unordered_map>

namespace ingot::onnx {
namespace {

struct Row {
    Operator facts;
    std::string_view names;
};

using enum Role;

// clang-format off
constexpr auto rows = std::to_array<Row>({
    {{"T", "T", Passing},       "Abs Acosh Add Asinh Atanh AveragePool Ceil Clip Concat DepthToSpace Div Elu Flatten Floor "
                                "Gelu GlobalAveragePool GlobalMaxPool HardSwish Identity LeakyRelu Max "
                                "Mean Min Mish Mod Mul Neg PRelu Reciprocal Relu Round Selu Shrink Softplus SpaceToDepth "
                                "Sqrt Sub Sum Swish Tan ThresholdedRelu Transpose com.microsoft.BiasGelu "
                                "com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.QuickGelu"},
    {{"Ts", "T", Passing},      "CenterCropPad Col2Im Expand ReduceMax ReduceMean ReduceMin "
                                "Reshape Resize Slice Split Squeeze Tile Trilu Unsqueeze"},
    {{"T-", "T", Passing},      "Compress Gather GatherElements GatherND ReverseSequence"},
    {{"T-T", "T", Passing},     "Scatter ScatterElements ScatterND"},
    {{"TsTs", "T", Passing},    "Pad"},
    {{"TTT-", "T", Passing},    "RotaryEmbedding"},
    {{"-T", "T", Passing},      "Where"},
    {{"TF", "T", Passing},      "BatchNormalization Pow"},
    {{"T", "Ti", Passing},      "MaxPool"},
    {{"TF-", "T-", Passing},    "Dropout"},
    {{"a", "d", Passing},       "Cast"},
    {{"aT", "T", Passing},      "CastLike"},

    {{"T", "T", Bounded},       "Acos Asin Atan Cos Erf GroupNormalization HardSigmoid Hardmax InstanceNormalization Log "
                                "LogSoftmax LpNormalization Sigmoid Sign Sin Softmax Softsign Tanh"},
    {{"T", "Tf", Bounded},      "LayerNormalization"},
    {{"FT", "T", Bounded},      "RMSNormalization"},
    {{"T", "TffT", Bounded},    "com.microsoft.SkipLayerNormalization"},
    {{"T", "b", Bounded},       "Equal Greater GreaterOrEqual IsNaN Less LessOrEqual"},
    {{"a", "i", Bounded},       "ArgMax ArgMin NonZero Shape Size"},

    {{"T", "T", Product},       "Conv ConvTranspose Einsum Gemm MatMul com.microsoft.FusedMatMul"},
    {{"TTTT-T", "T", Product},  "GRU LSTM RNN"},
    {{"TTT-TT-", "T", Product}, "com.microsoft.Attention"},

    {{"T", "T", Growing},       "Cosh Det Exp GlobalLpPool LpPool Sinh"},
    {{"Ts", "T", Growing},      "CumProd CumSum DFT ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceProd ReduceSum "
                                "ReduceSumSquare"},
    {{"TsTs", "T", Growing},    "STFT"},
    {{"S", "T", Growing},       "Range"},

    {{"T-", "T", Single},       "Celu GridSample LRN MaxRoiPool MaxUnpool MeanVarianceNormalization RoiAlign "
                                "com.microsoft.MatMulNBits"},
    {{"Ts", "T", Single},       "Upsample"},
    {{"Ts", "Ti", Single},      "TopK"},
    {{"T", "Ti", Single},       "Unique"},
    {{"-sT", "T", Single},      "OneHot"},
    {{"--s", "i", Single},      "NonMaxSuppression"},
    {{"-", "b", Single},        "And IsInf Not Or Xor"},
    {{"-T-", "d", Single},      "DequantizeLinear com.microsoft.DequantizeLinear"},
    {{"-", "-", Single},        "Constant"},
    {{"T", "d", Single},        "Bernoulli EyeLike RandomNormalLike RandomUniformLike"},
    {{"s", "d", Single},        "BlackmanWindow ConstantOfShape HammingWindow HannWindow RandomNormal RandomUniform"},
});
// clang-format on

const Operator* findOperator(const Node& node) {
    static const auto byName = [] {
        std::unordered_map<std::string_view, const Operator*> table;
        for (const Row& row : rows) {
            for (const std::string_view name : split(row.names, " ")) {
                table[name] = &row.facts;
            }
        }
        return table;
    }();
    const auto found = byName.find(node.op);
    return found == byName.end() ? nullptr : found->second;
}

} // namespace

const Operator& operatorOf(const Node& node) {
    static constexpr Operator unknown{"-", "-", Single};
    const Operator* known = findOperator(node);
    return known ? *known : unknown;
}

bool isKnownOperator(const Node& node) {
    return findOperator(node) != nullptr;
}

bool isPower(const Node& node) {
    return node.op == "Pow" || (node.op == "Mul" && node.input(0) == node.input(1));
}

std::vector<const Value*> bodyOutputs(const Node& node, std::size_t slot) {
    std::vector<const Value*> outputs;
    if (node.op == "If" || node.op == "Loop" || node.op == "Scan") {
        // A loop's body gives its condition first.
        const std::size_t index = slot + (node.op == "Loop" ? 1 : 0);
        for (const Scope* body : node.bodies) {
            if (index < body->outputs.size() && body->outputs[index]) {
                outputs.push_back(body->outputs[index]);
            }
        }
    }
    return outputs;
}

std::vector<Crossing> crossingsOf(const Node& node) {
    std::vector<Crossing> crossings;
    const auto pairUp = [&](std::span<Value* const> from, std::span<Value* const> to) {
        for (std::size_t slot = 0; slot < std::min(from.size(), to.size()); ++slot) {
            crossings.push_back({from[slot], to[slot]});
        }
    };
    if (node.callee) {
        pairUp(node.inputs, node.callee->inputs);
        pairUp(node.callee->outputs, node.outputs);
    } else if (!node.bodies.empty()) {
        const Scope& body = *node.bodies.front();
        pairUp(node.inputs, body.inputs);
        if (node.op == "Loop" && !body.inputs.empty()) {
            pairUp(body.outputs, std::span(body.inputs).subspan(1));
        }
        for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
            for (const Value* result : bodyOutputs(node, slot)) {
                crossings.push_back({result, node.outputs[slot]});
            }
        }
    }
    std::erase_if(crossings,
                  [](const Crossing& crossing) { return crossing.from == nullptr || crossing.to == nullptr; });
    return crossings;
}

} // namespace ingot::onnx
