#include "core/formats/onnx/code_patterns.h"

namespace ingot::onnx::patterns {

const Pattern& accurateProduct() {
    // The digits count in steps of 2^-6 and 2^-13 of the token's largest magnitude. onnxruntime fuses each product with
    // the Cast and the two Mul after it.
    static const Pattern pattern{"size = Abs(x)",
                                 "top = ReduceMax(size) axes=-1",
                                 "unit = Max(top, 1e-30)",
                                 "share = Div(x, unit)",
                                 "high = QuantizeLinear(share, 0.015625, 64u)",
                                 "rounded = DequantizeLinear(high, 0.015625, 64u)",
                                 "rest = Sub(share, rounded)",
                                 "low = QuantizeLinear(rest, 0.0001220703125, 64u)",
                                 "step = Mul(unit, 0.015625)",
                                 "sums = MatMulInteger(high, codes, 64u, zero?)",
                                 "floats = Cast(sums) to=1",
                                 "steps = Mul(step, scale)",
                                 "most = Mul(floats, steps)",
                                 "step2 = Mul(unit, 0.0001220703125)",
                                 "sums2 = MatMulInteger(low, codes, 64u, zero?)",
                                 "floats2 = Cast(sums2) to=1",
                                 "steps2 = Mul(step2, scale)",
                                 "more = Mul(floats2, steps2)",
                                 "y = Add(most, more)"};
    return pattern;
}

const Pattern& fastProduct() {
    static const Pattern pattern{"size = Abs(x)",
                                 "top = ReduceMax(size) axes=-1",
                                 "unit = Max(top, 1e-30)",
                                 "share = Div(x, unit)",
                                 "digits, step, middle = DynamicQuantizeLinear(share)",
                                 "sums = MatMulInteger(digits, codes, middle, zero?)",
                                 "floats = Cast(sums) to=1",
                                 "steps = Mul(step, scale)",
                                 "flat = Mul(floats, steps)",
                                 "y = Mul(flat, unit)"};
    return pattern;
}

const Pattern& lookup() {
    static const Pattern pattern{"rows = Gather(codes, x) axis=0", "floats = Cast(rows) to=1",
                                 "steps = Gather(scale, x) axis=0", "column = Unsqueeze(steps) axes=-1",
                                 "y = Mul(floats, column)"};
    return pattern;
}

const Pattern& shiftedLookup() {
    static const Pattern pattern{
        "rows = Gather(codes, x) axis=0",  "floats = Cast(rows) to=1",           "zeros = Gather(zero?, x) axis=0",
        "middles = Cast(zeros) to=1",      "shift = Unsqueeze(middles) axes=-1", "counts = Sub(floats, shift)",
        "steps = Gather(scale, x) axis=0", "column = Unsqueeze(steps) axes=-1",  "y = Mul(counts, column)"};
    return pattern;
}

const Pattern& packedLookup() {
    // GatherBlockQuantized would do this in one node, but only in recent runtimes.
    static const Pattern pattern{"rows = Gather(codes, x) axis=0",
                                 "floats = Cast(rows) to=1",
                                 "bytes = Unsqueeze(floats) axes=-1",
                                 "shifted = Mul(bytes, 1|0.0625)",
                                 "whole = Floor(shifted)",
                                 "nibbles = Mod(whole, 16) fmod=1",
                                 "counts = Sub(nibbles, 8)",
                                 "steps = Gather(scale, x) axis=0",
                                 "column = Unsqueeze(steps) axes=-1",
                                 "columns = Unsqueeze(column) axes=-1",
                                 "groups = Mul(counts, columns)",
                                 "outer = Shape(x)",
                                 "shape = Concat(outer, width) axis=0",
                                 "y = Reshape(groups, shape)"};
    return pattern;
}

std::span<const Known> known() {
    constexpr std::string_view quantizing = "digits, step, middle = DynamicQuantizeLinear(x)";
    const auto dynamic = [&](std::string_view sums) {
        return Pattern{quantizing, sums, "floats = Cast(sums) to=1", "steps = Mul(step, scale)",
                       "y = Mul(floats, steps)"};
    };
    static const Pattern product = dynamic("sums = MatMulInteger(digits, codes, middle, zero?)");
    static const Pattern convolution = dynamic("sums = ConvInteger(digits, codes, middle, zero?) *");
    static const Pattern fused{"y = com.microsoft.DynamicQuantizeMatMul(x, codes, scale, zero?, bias?)"};
    static const Pattern halfFused{
        quantizing, "y = com.microsoft.MatMulIntegerToFloat(digits, codes, step, scale, middle, zero?, bias?)"};
    static const Pattern rows{"rows = Gather(codes, x) axis=0", "y = DequantizeLinear(rows, scale, zero?) *"};
    static const Pattern whole{"y = DequantizeLinear(codes, scale, zero?) *"};

    static const auto all = std::to_array<Known>({{accurateProduct(), "MatMul"},
                                                  {fastProduct(), "MatMul"},
                                                  {lookup(), "Gather"},
                                                  {shiftedLookup(), "Gather"},
                                                  {packedLookup(), "Gather"},
                                                  {product, "MatMul"},
                                                  {convolution, "Conv"},
                                                  {fused, "MatMul"},
                                                  {halfFused, "MatMul"},
                                                  {rows, "Gather"},
                                                  {whole, "Identity"}});
    return all;
}

} // namespace ingot::onnx::patterns
