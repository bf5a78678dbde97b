// The layouts that are small floats times scales, and that Ingot only reads.
#include "core/formats/safetensors/layouts/layer.h"
#include "core/io/error.h"
#include "core/io/text.h"

namespace ingot::safetensors {
namespace {

const Tensor& takeFp8(Layer& layer) {
    const Tensor& codes = layer.take("weight");
    if (!info(codes.dtype).isFloat() || info(codes.dtype).bits != 8 || codes.count() == 0) {
        fail("its weight is {}, not fp8", codes.typeLabel());
    }
    return codes;
}

Tensor finishFp8(Layer& layer, const Tensor& codes, Encoding encoding, std::string layout) {
    encoding.codes = {.bytes = codes.bytes, .dtype = codes.dtype};
    const std::string family(codes.dtype == DType::F8E4M3FN ? "fp8" : nameOf(codes.dtype));
    return layer.finish({.name = "weight", .shape = codes.shape, .dtype = codes.dtype},
                        {.layout = std::move(layout), .scheme = family + blockSuffix(encoding), .encoding = encoding});
}

} // namespace

/// DeepSeek and Qwen. The scale multiplies, despite its name.
std::optional<Tensor> readBlockFp8(Layer& layer) {
    const Tensor& codes = takeFp8(layer);
    const Tensor& scales = layer.take("weight_scale_inv");
    const Json& size = member(layer.context.config, "weight_block_size");
    Encoding encoding;
    encoding.scaleWhole(codes.shape);
    if (scales.count() > 1 || size.is_array()) {
        const auto isSide = [](const Json& side) { return side.is_number_unsigned() && side > 0 && side < 1 << 24; };
        if (codes.shape.size() != 2 ||
            (!size.is_null() && (size.size() != 2 || !size.is_array() || !std::ranges::all_of(size, isSide)))) {
            fail("its blocks are not those of a matrix");
        }
        encoding.blockRows = size.is_null() ? 128 : size[0].get<std::uint64_t>();
        encoding.blockCols = size.is_null() ? 128 : size[1].get<std::uint64_t>();
        requireShape(scales, {encoding.scaleRows(), encoding.scaleCols()});
    }
    encoding.scales = {.bytes = scales.bytes, .dtype = scales.dtype == DType::U8 ? DType::F8E8M0 : scales.dtype};
    return finishFp8(layer, codes, encoding, "block fp8");
}

/// A weight and its `weight_scale`, with nothing to declare them: one scale for the tensor, or one for each row.
std::optional<Tensor> readScaledFp8(Layer& layer) {
    if (!layer.find("weight") || layer.find("weight_scale_2") || layer.find("weight_zero_point")) {
        return std::nullopt;
    }
    const Tensor& codes = takeFp8(layer);
    const Tensor& scales = *layer.find("weight_scale");
    Encoding encoding;
    encoding.scaleWhole(codes.shape);
    if (scales.count() > 1 && scales.shape.front() == encoding.rows) {
        encoding.blockRows = 1;
    }
    encoding.scales = layer.takeFloats("weight_scale", encoding.scaleRows());
    return finishFp8(layer, codes, encoding, "scaled fp8");
}

/// The dense tensor is the transpose of each expert's stored matrix.
std::optional<Tensor> readGptOss(Layer& layer) {
    if (layer.find("scales") == nullptr || !layer.name().ends_with("_proj")) {
        return std::nullopt;
    }
    const Tensor& codes = layer.take("blocks", DType::U8, 4);
    const Tensor& scales = layer.take("scales", DType::U8, 3);
    const Shape& blocks = scales.shape;
    requireShape(codes, {blocks[0], blocks[1], blocks[2], 16});
    Encoding encoding{.batches = blocks[0],
                      .rows = blocks[1],
                      .cols = blocks[2] * 32,
                      .blockCols = 32,

                      .codes = {.bytes = codes.bytes, .dtype = DType::F4E2M1},
                      .scales = {.bytes = scales.bytes, .dtype = DType::F8E8M0}};
    return layer.finish({.shape = {encoding.batches, encoding.cols, encoding.rows}, .dtype = DType::F4E2M1},
                        {.layout = "gpt-oss",
                         .scheme = "mxfp4",
                         .floatType = DType::BF16,
                         .encoding = encoding,
                         .isStoredTransposed = true});
}

} // namespace ingot::safetensors
