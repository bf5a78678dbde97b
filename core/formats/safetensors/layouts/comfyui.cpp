#include "core/formats/safetensors/layouts/comfyui.h"

#include "core/formats/safetensors/layouts/layer.h"
#include "core/io/error.h"

namespace ingot::safetensors {
namespace {

/// Multiplying in fp8 takes a calibrated `input_scale`; without one, ComfyUI cuts activations off at 448.
constexpr std::string_view fp8Declaration = R"({"format": "float8_e4m3fn", "full_precision_matrix_mult": true})";

Tensor declarationPart(std::string_view weightName, const std::string& declaration) {
    return {.name = std::string(weightName.substr(0, weightName.rfind('.') + 1)) + "comfy_quant",
            .shape = {declaration.size()},
            .dtype = DType::U8,
            .bytes = Bytes::fromString(declaration)};
}

Tensor readScaled(Layer& layer, std::string_view scaleName, Quantized quantized) {
    const Tensor& codes = layer.take("weight");
    if (codes.dtype != DType::F8E4M3FN && codes.dtype != DType::F8E5M2) {
        fail("its weight is {}, not fp8", codes.typeLabel());
    }
    quantized.encoding.scaleWhole(codes.shape);
    quantized.encoding.codes = {.bytes = codes.bytes, .dtype = codes.dtype};
    quantized.encoding.scales = layer.takeFloats(scaleName, 1);
    quantized.scheme = codes.dtype == DType::F8E5M2 ? "f8e5m2:tensor" : "fp8:tensor";
    return layer.finish({.name = "weight", .shape = codes.shape, .dtype = codes.dtype}, std::move(quantized));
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
    Json declaration = layer.find("comfy_quant") ? layer.takeJson("comfy_quant")
                                                 : member(layer.context.comfyLayers, layer.name().c_str());
    if (declaration.is_null()) {
        return std::nullopt;
    }
    if (declaration.is_string()) {
        declaration = {{"format", declaration}};
    }
    if (const std::string format = textOf(declaration, "format");
        format != "float8_e4m3fn" && format != "float8_e5m2") {
        fail("it is in ComfyUI's {} format", format);
    }
    return readScaled(layer, "weight_scale",
                      {.layout = std::string(comfyUiLayout), .declaration = dumpJson(declaration)});
}

std::optional<Tensor> readOldComfyUi(Layer& layer) {
    return readScaled(layer, "scale_weight", {.layout = "ComfyUI's old layout"});
}

Encoding comfyUiEncoding(const Shape& shape) {
    Encoding encoding{.codes = {.dtype = DType::F8E4M3FN}};
    encoding.scaleWhole(shape);
    encoding.complete();
    return encoding;
}

Tensor toComfyUi(const Tensor& source, DType floatType, const QuantizeOptions& options) {
    Quantized quantized{.layout = std::string(comfyUiLayout),
                        .scheme = options.scheme.name(),
                        .floatType = floatType,
                        .encoding = quantize(source, comfyUiEncoding(source.shape), options),
                        .declaration = std::string(fp8Declaration)};
    quantized.parts = {
        {.name = source.name, .shape = source.shape, .dtype = DType::F8E4M3FN, .bytes = quantized.encoding.codes.bytes},
        {.name = source.name + "_scale", .dtype = DType::F32, .bytes = quantized.encoding.scales.bytes},
        declarationPart(source.name, quantized.declaration)};
    return withQuantized(source, DType::F8E4M3FN, std::move(quantized));
}

/// Layers that only the metadata declared get a tensor of their own to say so.
void declareComfyUi(Export& part, const Json& /*previous*/) {
    for (Tensor& tensor : part.tensors) {
        if (tensor.quantized && std::ranges::none_of(tensor.parts(), [](const Tensor& stored) {
                return stored.name.ends_with("comfy_quant");
            })) {
            Quantized declared = *tensor.quantized;
            declared.parts.push_back(declarationPart(tensor.name, declared.declaration));
            tensor.quantized = std::make_shared<const Quantized>(std::move(declared));
        }
    }
}

} // namespace ingot::safetensors
