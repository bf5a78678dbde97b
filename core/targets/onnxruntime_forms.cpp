#include "core/targets/onnxruntime_forms.h"

#include "core/formats/onnx/code_patterns.h"
#include "core/formats/onnx/quantized_forms.h"
#include "core/formats/onnx/rewrite.h"
#include "core/targets/onnxruntime_pairs.h"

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

/// Whether its layers can read codes that are scaled by channel, and gain by it.
bool layersReadCodes(const Candidate& weight, const Scheme& scheme) {
    // In a narrower matrix, preparing the activations would take longer than the product.
    constexpr std::uint64_t narrowest = 32;
    constexpr std::uint64_t longestSum = 1 << 16; // Of products, in 32 bits.
    const Usage& usage = weight.usage;
    const std::int64_t opset = weight.graph.opset();
    if (!usage.canReadCodes || scheme.element() != DType::I8 || scheme.granularity != Granularity::Channel ||
        usage.readType == DType::BF16 || opset < patterns::firstOpset || weight.tensor.shape[*usage.channelAxis] < 2) {
        return false;
    }
    // Two digits take many nodes.
    constexpr std::uint64_t leastCount = 1 << 13;
    const bool gains = weight.compute == Compute::Integers ||
                       (weight.compute == Compute::AsBefore && weight.tensor.count() >= leastCount);
    return !usage.isMultiplied ||
           (gains && opset <= patterns::lastOpset && std::ranges::min(weight.tensor.shape) >= narrowest &&
            weight.tensor.shape[1 - *usage.channelAxis] <= longestSum);
}

LinearForm linearFormOf(const Candidate& weight, const Scheme& scheme) {
    const Usage& usage = weight.usage;
    const bool halves = weight.compute == Compute::Half && usage.readType == DType::F32 && !usage.isOutput;
    const DType decodedType = halves ? DType::F16 : usage.readType;
    return {.shape = weight.tensor.shape,
            .axis = scheme.granularity == Granularity::Tensor ? std::nullopt : usage.channelAxis,
            .codeType = scheme.element(),
            .scaleType = layersReadCodes(weight, scheme) ? DType::F32 : decodedType,
            .zeroType = scheme.asymmetric ? std::optional(scheme.element()) : std::nullopt};
}

/// onnxruntime runs DequantizeLinear at every call, which saves memory. It folds Cast and Mul once, at loading.
bool takesDequantizeLinear(const Candidate& weight, const LinearForm& form) {
    const bool hasSingleScales = form.scaleType == DType::F32;
    const bool hasFloatCodes = info(form.codeType).isFloat();
    const std::int64_t opset = std::max(weight.graph.opset(), opsetToCast(form.codeType));
    const bool isStandard = hasStandardDequantizeLinear(opset) && (hasSingleScales || opset >= 19);
    // Elsewhere onnxruntime has an operator of its own, which a small weight is not worth tying the model to.
    constexpr std::uint64_t small = 1 << 14;
    const bool isAvailable = isStandard || (hasSingleScales && !hasFloatCodes && weight.tensor.count() > small);

    constexpr std::uint64_t large = std::uint64_t{1} << 17;
    const bool isSlow = weight.tensor.count() > large && (weight.usage.isLookedUp || hasFloatCodes);

    // In a subgraph, its optimizer fuses f16 scales and a MatMul into a node that gives wrong results.
    const bool mayBeMisfused = !hasSingleScales && weight.graph.scopes().size() > 1;
    // Older runtimes move a rearrangement through it, which is known to work only for a matrix of integers.
    const bool isSafeToMove =
        weight.usage.canReadCodes && hasSingleScales && !hasFloatCodes && weight.tensor.count() > small;
    const bool mayBeMoved = weight.usage.isRearranged && !isSafeToMove;
    return isAvailable && !isSlow && !mayBeMisfused && !mayBeMoved;
}

std::string_view linearLayoutOf(const Candidate& weight, const Scheme& scheme, const LinearForm& form) {
    if (!layersReadCodes(weight, scheme)) {
        return takesDequantizeLinear(weight, form) ? layouts::dequantizeLinear : layouts::castAndMul;
    }
    if (!weight.usage.isMultiplied) {
        return layouts::gather;
    }
    return weight.roundsActivations(scheme) ? layouts::fastMatMulInteger : layouts::matMulInteger;
}

/// Why a weight cannot be held in groups; empty if it can.
std::string whyNotInGroups(const Candidate& weight, const Scheme& scheme) {
    const Usage& usage = weight.usage;
    if (!usage.canReadCodes || usage.readType == DType::BF16) {
        return "groups are for an f32 or f16 matrix that only MatMul, Gemm and Gather read";
    }
    const bool suitsLookup = scheme.element() == DType::I4 && !scheme.asymmetric && usage.readType == DType::F32 &&
                             weight.tensor.shape[1] % scheme.size == 0 && weight.graph.opset() >= patterns::firstOpset;
    return usage.isLookedUp && !suitsLookup
               ? "an embedding takes only symmetric int4 groups that divide its rows, in f32 and from opset 11"
               : "";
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
    const std::string_view layout = linearLayoutOf(weight, options.scheme, form);
    const Encoding encoding = layout == layouts::fastMatMulInteger
                                  ? quantizeInBoundedPairs(weight.tensor, form.encoding(), options)
                                  : quantize(weight.tensor, form.encoding(), options);
    const Shape scaleShape = layout == layouts::castAndMul ? form.broadcastShape() : form.scaleShape();
    const std::string& name = weight.tensor.name;
    std::vector parts{partOf(layersReadCodes(weight, options.scheme) ? name : name + "_quantized", form.shape,
                             form.codeType, encoding.codes),
                      partOf(name + "_scale", scaleShape, form.scaleType, encoding.scales)};
    if (encoding.zeros) {
        parts.push_back(partOf(name + "_zero_point", scaleShape, form.codeType, *encoding.zeros));
    }
    return {std::string(layout), options.scheme.name(), form.scaleType, encoding, parts};
}

} // namespace

std::string Candidate::whyNot(const Scheme& scheme) const {
    if (!usage.channelAxis) {
        return "not the weight of a MatMul, Gemm, Conv, Gather or recurrent layer";
    }
    if (!isLayerType(usage.readType)) {
        return fmt::format("its layer computes in {}, which onnxruntime cannot decode to", nameOf(usage.readType));
    }
    const bool isGrouped = scheme.granularity == Granularity::Group;
    if (std::string reason = isGrouped ? whyNotInGroups(*this, scheme) : ""; !reason.empty()) {
        return reason;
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

bool Candidate::roundsActivations(const Scheme& scheme) const {
    // With more tokens, the second digit takes more memory than the weights save.
    constexpr std::uint64_t mostTokens = 1024;
    return (compute == Compute::Integers || fixedTokens > mostTokens) && usage.isMultiplied &&
           layersReadCodes(*this, scheme);
}

Tensor Candidate::quantized(QuantizeOptions options) const {
    const bool isGrouped = options.scheme.granularity == Granularity::Group;
    options.signedScales = isGrouped;
    return withQuantized(tensor, options.scheme.element(),
                         isGrouped ? asMatMulNBits(*this, options) : asLinear(*this, options));
}

} // namespace ingot::onnx
