#pragma once

#include "core/model/tensor.h"

/// The ways that a graph holds a quantized weight, as Encodings: for reading them and for writing them alike.
namespace ingot::onnx {

/// Values of Quantized::layout. The parts of each are the codes, the scales and any zero points, in that order.
namespace layouts {
inline constexpr std::string_view dequantizeLinear = "DequantizeLinear";
inline constexpr std::string_view castAndMul = "Cast and Mul";
inline constexpr std::string_view matMulNBits = "MatMulNBits";
/// Under the rest, as under MatMulNBits, the layers read the codes.
inline constexpr std::string_view matMulInteger = "MatMulInteger";
inline constexpr std::string_view fastMatMulInteger = "MatMulInteger of 8-bit inputs";
inline constexpr std::string_view convInteger = "ConvInteger";
inline constexpr std::string_view gather = "Gather";
} // namespace layouts

/// Whether nodes turn such a weight back into floats for its layers, which otherwise read its codes.
inline bool isDecoded(const Quantized& weight) {
    return weight.layout == layouts::dequantizeLinear || weight.layout == layouts::castAndMul;
}

/// With an axis, and with a kernel in onnxruntime 1.32. At other opsets, onnxruntime's own operator stands in.
constexpr bool hasStandardDequantizeLinear(std::int64_t opset) {
    return opset >= 13 && opset <= 27;
}

/// Whether a quantized weight can be decoded to this type.
constexpr bool isLayerType(DType type) {
    return type == DType::F32 || type == DType::F16 || type == DType::BF16;
}

/// Codes in the weight's own shape, with one scale for all, one along an axis, or one for each block along it.
struct LinearForm {
    Shape shape;
    std::optional<std::size_t> axis;
    std::uint64_t blockSize = 0;
    DType codeType = DType::I8;
    DType scaleType = DType::F32;
    std::optional<DType> zeroType;

    /// Without its bytes.
    [[nodiscard]] Encoding encoding() const;
    /// As DequantizeLinear takes the scales.
    [[nodiscard]] Shape scaleShape() const;
    /// As Mul takes them.
    [[nodiscard]] Shape broadcastShape() const;
};

/// Unsigned codes for `outputs` rows of `inputs`, in whole blocks along each row.
struct NBitsForm {
    std::uint64_t outputs = 0;
    std::uint64_t inputs = 0;
    std::uint64_t blockSize = 0;
    DType codeType = DType::U4;
    DType scaleType = DType::F32;
    std::optional<DType> zeroType; ///< codeType or scaleType.
    bool outputsFirst = false;     ///< The logical weight is [outputs, inputs], and not MatMul's [inputs, outputs].

    [[nodiscard]] std::uint64_t blocks() const { return divideUp(inputs, blockSize); }
    /// As it is stored, without its bytes.
    [[nodiscard]] Encoding encoding() const;
    [[nodiscard]] Shape codeShape() const;
    [[nodiscard]] Shape scaleShape() const { return {outputs, blocks()}; }
    [[nodiscard]] Shape zeroShape() const;
    bool operator==(const NBitsForm&) const = default;
};

inline constexpr std::string_view matMulNBitsOp = "com.microsoft.MatMulNBits";
/// Its inputs are the activations, the codes, the scales, the zero points, the block of each column, and then this.
inline constexpr std::size_t matMulNBitsBias = 5;

/// The doc string of MatMulNBits codes whose weight was [outputs, inputs], so that it is listed as it was. A table that
/// is looked up, and a weight behind a Transpose, get it too.
inline constexpr std::string_view outputsFirstMark = "The weight of a Gemm with transB = 1.";

} // namespace ingot::onnx
