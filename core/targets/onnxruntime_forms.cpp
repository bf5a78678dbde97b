#include "core/targets/onnxruntime_forms.h"

#include "core/formats/onnx/quantized_forms.h"
#include "core/formats/onnx/rewrite.h"

#include <fmt/core.h>

namespace ingot::onnx {
namespace {

NBitsForm nBitsFormOf(const Candidate& weight, const Scheme& scheme) {
    const std::size_t axis = weight.usage.channelAxis.value();
    const DType codeType = scheme.element() == DType::I4 ? DType::U4 : DType::U8;
    return {.outputs = weight.tensor.shape[axis],
            .inputs = weight.tensor.shape[1 - axis],
            .blockSize = scheme.size,
            .codeType = codeType,
            .scaleType = weight.usage.readType,
            .zeroType = scheme.asymmetric ? std::optional(codeType) : std::nullopt,
            .outputsFirst = axis == 0};
}

LinearForm linearFormOf(const Candidate& weight, const Scheme& scheme) {
    const bool halves = weight.computeInHalf && weight.usage.readType == DType::F32 && !weight.usage.isOutput;
    return {.shape = weight.tensor.shape,
            .axis = scheme.granularity == Granularity::Tensor ? std::nullopt : weight.usage.channelAxis,
            .codeType = scheme.element(),
            .scaleType = halves ? DType::F16 : weight.usage.readType,
            .zeroType = scheme.asymmetric ? std::optional(scheme.element()) : std::nullopt};
}

/// DequantizeLinear is the form that runtimes know. Cast and Mul, which every opset has, stands in where that fails.
bool takesDequantizeLinear(const Candidate& weight, const LinearForm& form) {
    constexpr std::int64_t lastWithKernel = 27; // In onnxruntime 1.32.
    const bool hasSingleScales = form.scaleType == DType::F32;
    const std::int64_t opset = std::max(weight.graph.opset(), opsetToCast(form.codeType));
    const bool isAvailable = opset >= (hasSingleScales ? 13 : 19) && opset <= lastWithKernel;

    // onnxruntime folds Cast and Mul once, at loading, but runs DequantizeLinear at every inference.
    constexpr std::uint64_t large = std::uint64_t{1} << 17;
    const bool isSlow = weight.tensor.count() > large && (weight.usage.isLookedUp || info(form.codeType).isFloat());

    // In a subgraph, its optimizer fuses f16 scales and a MatMul into a node that gives wrong results.
    const bool mayBeMisfused = !hasSingleScales && weight.graph.scopes().size() > 1;
    return isAvailable && !isSlow && !mayBeMisfused;
}

Tensor partOf(std::string name, Shape shape, DType dtype, const Grid& grid) {
    return {.name = std::move(name), .shape = std::move(shape), .dtype = dtype, .bytes = grid.bytes};
}

Quantized asMatMulNBits(const Candidate& weight, const QuantizeOptions& options) {
    const NBitsForm form = nBitsFormOf(weight, options.scheme);
    Quantized quantized{std::string(layouts::matMulNBits), options.scheme.name(), form.scaleType};
    quantized.isStoredTransposed = !form.outputsFirst;
    Encoding stored = form.encoding();
    if (form.outputsFirst) {
        quantized.encoding = stored = quantize(weight.tensor, stored, options);
    } else {
        Transposed both = quantizeTransposed(weight.tensor, stored, options);
        quantized.encoding = std::move(both.logical);
        stored = std::move(both.stored);
    }
    const std::string& name = weight.tensor.name;
    quantized.parts = {partOf(name, form.codeShape(), DType::U8, stored.codes),
                       partOf(name + "_scales", form.scaleShape(), form.scaleType, stored.scales)};
    if (stored.zeros) {
        quantized.parts.push_back(partOf(name + "_zero_points", form.zeroShape(), DType::U8, *stored.zeros));
    }
    return quantized;
}

Quantized asLinear(const Candidate& weight, const QuantizeOptions& options) {
    const LinearForm form = linearFormOf(weight, options.scheme);
    const Encoding encoding = quantize(weight.tensor, form.encoding(), options);
    const bool hasOperator = takesDequantizeLinear(weight, form);
    const Shape scaleShape = hasOperator ? form.scaleShape() : form.broadcastShape();
    const std::string& name = weight.tensor.name;
    std::vector parts{partOf(name + "_quantized", form.shape, form.codeType, encoding.codes),
                      partOf(name + "_scale", scaleShape, form.scaleType, encoding.scales)};
    if (encoding.zeros) {
        parts.push_back(partOf(name + "_zero_point", scaleShape, form.codeType, *encoding.zeros));
    }
    return {std::string(hasOperator ? layouts::dequantizeLinear : layouts::castAndMul), options.scheme.name(),
            form.scaleType, encoding, parts};
}

} // namespace

std::string Candidate::whyNot(const Scheme& scheme) const {
    if (!usage.channelAxis) {
        return "not the weight of a MatMul, Gemm, Conv, Gather or recurrent layer";
    }
    if (!isLayerType(usage.readType)) {
        return fmt::format("its layer computes in {}, which has no quantized form", nameOf(usage.readType));
    }
    const bool isGrouped = scheme.granularity == Granularity::Group;
    if (isGrouped && (!usage.onlyProducts || usage.readType == DType::BF16)) {
        return "only an f32 or f16 matrix that MatMul or Gemm alone reads has a form in groups";
    }
    const Encoding layout = isGrouped ? nBitsFormOf(*this, scheme).encoding() : linearFormOf(*this, scheme).encoding();
    const std::uint64_t size =
        layout.codes.sizeOf(layout.batches * layout.rows) + layout.scales.sizeOf(layout.stackedScaleRows());
    if (size >= byteCount(usage.readType, tensor.count())) {
        return "its channels are too short to gain from it";
    }
    const std::string reason = whyTooWide(layout);
    return reason.empty() && isGrouped && usage.channelAxis == 1 ? whyTooWide(logicalLayoutOf(layout)) : reason;
}

Tensor Candidate::quantized(QuantizeOptions options) const {
    const bool isGrouped = options.scheme.granularity == Granularity::Group;
    options.signedScales = isGrouped;
    return withQuantized(tensor, options.scheme.element(),
                         isGrouped ? asMatMulNBits(*this, options) : asLinear(*this, options));
}

} // namespace ingot::onnx
