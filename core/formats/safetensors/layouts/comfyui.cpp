// Reads the layouts that ComfyUI declares layer by layer.
#include "core/formats/safetensors/layouts/comfyui.h"

#include "core/formats/safetensors/layouts/layer.h"
#include "core/formats/safetensors/layouts/microscaled.h"
#include "core/io/error.h"
#include "core/io/made_bands.h"
#include "core/io/scratch.h"
#include "core/io/text.h"
#include "core/kernels/groups.h"

#include <bit>

namespace ingot::safetensors {
namespace {

/// In values, for the grids that are made as they are read.
constexpr std::uint64_t bandSize = std::uint64_t{1} << 16;
constexpr std::uint64_t longestRow = std::uint64_t{1} << 18;

/// What a format's reader finds.
struct Stored {
    std::string scheme;
    DType codeType;
    Encoding encoding;
    Shape shape; ///< Empty if it is the encoding's.
};

const Json& settingOf(const Json& declaration, const char* key) {
    return member(declaration.contains(key) ? declaration : member(declaration, "params"), key);
}

std::uint64_t sizeSetting(const Json& declaration, const char* key, std::uint64_t usual) {
    const Json& size = settingOf(declaration, key);
    if (!size.is_null() && (!size.is_number_unsigned() || size == 0 || size > longestRow)) {
        fail("its {} is {:.40}", key, dumpJson(size));
    }
    return size.is_null() ? usual : size.get<std::uint64_t>();
}

void setRotation(Encoding& encoding, const Json& declaration) {
    const std::uint64_t size = sizeSetting(declaration, "convrot_groupsize", 256);
    if (size < 4 || !std::has_single_bit(size) || std::countr_zero(size) % 2 != 0 || encoding.cols % size != 0) {
        fail("it is rotated in runs of {}, which is not a power of 4 that divides its {} columns", size, encoding.cols);
    }
    encoding.rotation = static_cast<std::uint32_t>(size);
}

/// A matrix of this type, or of its bytes.
const Tensor& takeMatrix(Layer& layer, std::string_view suffix, DType dtype) {
    const Tensor* part = layer.find(suffix);
    const Tensor& matrix = layer.take(suffix, part != nullptr && part->dtype == DType::U8 ? DType::U8 : dtype, 2);
    if (matrix.shape[1] > longestRow) {
        fail("its rows are longer than the limit of {}", longestRow);
    }
    return matrix;
}

Stored readFp8(Layer& layer, std::string_view scaleName) {
    const Tensor& codes = layer.take("weight");
    if (codes.dtype != DType::F8E4M3FN && codes.dtype != DType::F8E5M2) {
        fail("its weight is {}, not fp8", codes.typeLabel());
    }
    Encoding encoding{.codes = {.bytes = codes.bytes, .dtype = codes.dtype}, .scales = layer.takeFloats(scaleName, 1)};
    encoding.scaleWhole(codes.shape);
    return {codes.dtype == DType::F8E5M2 ? "f8e5m2:tensor" : "fp8:tensor", codes.dtype, encoding, codes.shape};
}

/// The format does not say what is padding, but some converters do, and a bias has the true number of rows.
Shape unpadded(const Layer& layer, const Json& declaration, const Shape& padded, std::uint64_t multiple) {
    const Json& declared = member(declaration, "orig_shape");
    Shape shape = padded;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const Tensor* vector = layer.find(axis == 0 ? "bias" : "pre_quant_scale");
        const bool isDeclared = declared.is_array() && declared.size() == 2 && declared[axis].is_number_unsigned();
        std::uint64_t size = vector ? vector->count() : 0;
        size = isDeclared ? declared[axis].get<std::uint64_t>() : size;
        shape[axis] = size <= padded[axis] && roundUp(size, multiple) == padded[axis] ? size : padded[axis];
    }
    return shape;
}

/// The layer's input is multiplied by these, which is the same as multiplying the weight's columns.
void multiplyColumns(Encoding& encoding, Grid factors) {
    const Bytes row = factors.bytes;
    factors.bytes = MadeBands::bytesOf({{row.size() * encoding.rows, row.size()}},
                                       [row](std::size_t /*band*/, const auto& shares) { row.read(0, shares[0]); });
    Encoding product = encoding;
    product.codes = std::move(factors);
    product.complete();
    encoding.blockCols = 1;
    encoding.scales = {.nested = std::make_shared<const Encoding>(std::move(product))};
}

/// nvfp4 has a scale for the tensor, and under AWQ one for each column.
void takeOuterScales(Layer& layer, Encoding& encoding) {
    multiplyScales(encoding, layer.takeFloats("weight_scale_2", 1));
    if (layer.find("pre_quant_scale")) {
        multiplyColumns(encoding, layer.takeFloats("pre_quant_scale", encoding.cols));
    }
}

Stored readMicroscaled(Layer& layer, const Json& declaration, const Microscaled& format) {
    const bool isPacked = info(format.codes).bits == 4;
    const Tensor& codes = takeMatrix(layer, "weight", isPacked ? DType::U8 : format.codes);
    const Tensor& tiles = takeMatrix(layer, "weight_scale", format.scales);
    const Shape padded{codes.shape[0], codes.shape[1] * (isPacked ? 2 : 1)};
    if (padded[1] % format.groupSize != 0) {
        fail("its {} columns are not whole groups of {}", padded[1], format.groupSize);
    }
    requireShape(tiles, {roundUp(padded[0], tileRows), roundUp(padded[1] / format.groupSize, tileCols)});
    const Shape shape = unpadded(layer, declaration, padded, format.groupSize);
    Encoding encoding = format.encodingOf(shape[0], shape[1], codes.bytes, tiles.bytes);
    if (isPacked) {
        takeOuterScales(layer, encoding);
    }
    return {std::string(format.name), format.codes, encoding};
}

/// Integers with a scale for each row, or one for all.
Encoding scaledIntegers(Layer& layer, std::string_view scaleName, Grid codes, std::uint64_t rows, std::uint64_t cols) {
    const Tensor* scales = layer.find(scaleName);
    const std::uint64_t count = scales != nullptr && scales->count() == 1 ? 1 : rows;
    return {.rows = rows,
            .cols = cols,
            .blockRows = rows / count,
            .blockCols = cols,
            .codes = std::move(codes),
            .scales = layer.takeFloats(scaleName, count)};
}

Stored readIntegers(Layer& layer, const Json& declaration, DType type) {
    const Tensor& codes = layer.take("weight", DType::I8, 2);
    const bool isPacked = type == DType::I4;
    Encoding encoding = scaledIntegers(layer, "weight_scale", {.bytes = codes.bytes, .dtype = type}, codes.shape[0],
                                       codes.shape[1] * (isPacked ? 2 : 1));
    if (const Json& isRotated = settingOf(declaration, "convrot"); isPacked || isRotated == true || isRotated == 1) {
        setRotation(encoding, declaration);
    }
    return {isPacked ? "w4a4" : "int8" + blockSuffix(encoding), type, encoding};
}

/// The 8-bit integers that ComfyUI multiplies with: each short code times its group's scale, rounded.
Bytes widenedCodes(const Encoding& grouped, const std::optional<Grid>& topBits) {
    const std::uint64_t cols = grouped.cols;
    const std::uint64_t bandRows = divideUp(bandSize, cols);
    return MadeBands::bytesOf({{grouped.rows * cols, bandRows * cols}}, [=](std::size_t band, const auto& shares) {
        const Rect rect{band * bandRows, 0, shares[0].size() / cols, cols};
        const Scratch<float> values(rect.count());
        const Scratch<float> other(rect.count());
        grouped.codes.read(rect, values.span());
        if (topBits) {
            topBits->read(rect, other.span());
            std::ranges::transform(values.span(), other.span(), values.data(), std::plus());
        }
        const Rect groups{rect.row, 0, rect.rows, grouped.scaleCols()};
        grouped.scales.read(groups, other.span().first(groups.count()));
        kernels::dequantize(values.span(), {grouped.blockCols, other.data()});
        kernels::Levels levels(DType::I8);
        levels.low = -levels.high;
        const float one = 1;
        kernels::quantize(values.span(), {values.size(), &one}, levels, 0, shares[0].data());
    });
}

/// Each row has the low four bits of all its codes, and then for w6a8 their top two.
Stored readGrouped(Layer& layer, const Json& declaration, std::uint64_t bits) {
    const Tensor& codes = takeMatrix(layer, "weight", DType::I8);
    const Tensor* relative = layer.find("weight_s_rel");
    const DType scaleType = relative != nullptr && relative->dtype == DType::F32 ? DType::F32 : DType::F8E4M3FN;
    const Tensor& scales = takeMatrix(layer, "weight_s_rel", scaleType);
    const std::uint64_t groupSize = sizeSetting(declaration, "group_size", 16);
    const std::uint64_t cols = scales.shape[1] * groupSize;
    requireShape(codes, {scales.shape[0], cols * bits / 8});
    if (layer.find("weight_correction")) {
        fail("it has a weight_correction, which ComfyUI does not apply");
    }
    Encoding grouped{.rows = codes.shape[0],
                     .cols = cols,
                     .blockCols = groupSize,
                     .codes = {.bytes = codes.bytes, .dtype = DType::U4, .pitch = codes.shape[1] * 2},
                     .scales = {.bytes = scales.bytes, .dtype = scaleType}};
    grouped.complete();
    std::optional<Grid> topBits;
    if (bits == 6) {
        topBits = {.bytes = codes.bytes.slice(cols / 2, codes.bytes.size() - cols / 2),
                   .dtype = DType::U2,
                   .pitch = codes.shape[1] * 4,
                   .table = {-32, -16, 0, 16}};
    } else if (layer.find("weight_codebook")) {
        const std::vector<double> levels = layer.takeNumbers("weight_codebook");
        requireShape(*layer.find("weight_codebook"), {16});
        grouped.codes.table.assign(levels.begin(), levels.end());
    } else {
        grouped.codes.bias = -8;
    }
    Encoding encoding = scaledIntegers(
        layer, "weight_s_channel", {.bytes = widenedCodes(grouped, topBits), .dtype = DType::I8}, grouped.rows, cols);
    setRotation(encoding, declaration);
    return {fmt::format("w{}a8", bits), DType::I8, encoding};
}

Stored readDeclared(Layer& layer, const Json& declaration) {
    const std::string format = textOf(declaration, "format");
    if (format == "float8_e4m3fn" || format == "float8_e5m2") {
        return readFp8(layer, "weight_scale");
    }
    if (format == nvfp4.name || format == mxfp8.name) {
        return readMicroscaled(layer, declaration, format == nvfp4.name ? nvfp4 : mxfp8);
    }
    if (format == "int8_tensorwise" || format == "convrot_w4a4") {
        return readIntegers(layer, declaration, format == "convrot_w4a4" ? DType::I4 : DType::I8);
    }
    if (format == "asym_w4a8_int8" || format == "w6a8_int8") {
        return readGrouped(layer, declaration, format == "w6a8_int8" ? 6 : 4);
    }
    fail("it is in ComfyUI's {:.60} format", format);
}

Tensor finish(Layer& layer, Stored stored, std::string_view layout, std::string declaration = "") {
    const Encoding& encoding = stored.encoding;
    return layer.finish({.name = "weight",
                         .shape = stored.shape.empty() ? Shape{encoding.rows, encoding.cols} : stored.shape,
                         .dtype = stored.codeType},
                        {.layout = std::string(layout),
                         .scheme = std::move(stored.scheme),
                         .encoding = encoding,
                         .declaration = std::move(declaration)});
}

/// The metadata may name a layer without the start that a whole checkpoint gives it.
Json declarationOf(Layer& layer) {
    if (layer.find("comfy_quant")) {
        return layer.takeJson("comfy_quant");
    }
    constexpr std::string_view start = "model.diffusion_model.";
    const Json& layers = layer.context.comfyLayers;
    const std::string name = layer.name();
    return member(layers, &name[layers.contains(name) || !name.starts_with(start) ? 0 : start.size()]);
}

} // namespace

Json comfyLayersOf(const Metadata& metadata) {
    const std::string* text = findValue(metadata, comfyMetadataKey);
    try {
        return text ? member(parseJson(*text), "layers") : Json();
    } catch (const Error&) {
        return {};
    }
}

std::optional<Tensor> readComfyUi(Layer& layer) {
    Json declaration = declarationOf(layer);
    if (declaration.is_null()) {
        return std::nullopt;
    }
    if (declaration.is_string()) {
        declaration = {{"format", declaration}};
    }
    return finish(layer, readDeclared(layer, declaration), comfyUiLayout, dumpJson(declaration));
}

std::optional<Tensor> readOldComfyUi(Layer& layer) {
    return finish(layer, readFp8(layer, "scale_weight"), "ComfyUI's old layout");
}

/// The same parts as ComfyUI's nvfp4, but with the scales in rows and the even column in the low nibble. In a file
/// that has ComfyUI's declarations, nothing tells which of the two an undeclared layer is.
std::optional<Tensor> readModelOptNvfp4(Layer& layer) {
    if (!layer.find("weight_scale_2") || !layer.context.comfyLayers.is_null()) {
        return std::nullopt;
    }
    const Tensor& codes = takeMatrix(layer, "weight", DType::U8);
    const Tensor& scales = layer.take("weight_scale", nvfp4.scales, 2);
    requireShape(codes, {scales.shape[0], scales.shape[1] * nvfp4.groupSize / 2});
    Encoding encoding = nvfp4.layoutOf(codes.shape[0], codes.shape[1] * 2);
    encoding.codes.bytes = codes.bytes;
    encoding.scales = {.bytes = scales.bytes, .dtype = scales.dtype};
    takeOuterScales(layer, encoding);
    return finish(layer, {std::string(nvfp4.name), nvfp4.codes, encoding}, "ModelOpt");
}

} // namespace ingot::safetensors
