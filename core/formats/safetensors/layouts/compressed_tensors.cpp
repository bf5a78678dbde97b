#include "core/formats/safetensors/layouts/compressed_tensors.h"

#include "core/formats/safetensors/layouts/layer.h"
#include "core/io/error.h"

namespace ingot::safetensors {
namespace {

/// Integers are packed in 32-bit words, as unsigned offsets from the least value.
Grid packedIntegers(int bits, std::uint64_t cols, Packing packing) {
    return {.dtype = bits == 4 ? DType::U4 : DType::U8,
            .pitch = packing == Packing::DownWords ? cols : roundUp(cols, static_cast<std::uint64_t>(32 / bits)),
            .packing = packing,
            .bias = -static_cast<float>(1 << (bits - 1))};
}

std::string_view formatOf(const Scheme& scheme) {
    if (info(scheme.element()).isInteger()) {
        return "pack-quantized";
    }
    constexpr std::array byScaleRule{"float-quantized", "nvfp4-pack-quantized", "mxfp4-pack-quantized"};
    return byScaleRule[static_cast<std::size_t>(scheme.family->scaleRule)];
}

/// The scheme that a config group's `weights` describe.
Scheme schemeOf(const Json& weights) {
    const std::int64_t bits = integerOf(weights, "num_bits");
    const std::int64_t size = integerOf(weights, "group_size");
    const std::string strategy = textOf(weights, "strategy");
    const bool isFloat = textOf(weights, "type") == "float";
    if (bits != 4 && bits != 8) {
        fail("it has {}-bit codes", bits);
    }
    if (isFloat && bits == 4) {
        return Scheme::parse(size == 32 ? "mxfp4" : "nvfp4");
    }
    Scheme scheme = Scheme::parse(isFloat ? "fp8" : fmt::format("int{}", bits));
    scheme.asymmetric = member(weights, "symmetric") == false;
    scheme.granularity = strategy == "tensor" ? Granularity::Tensor : Granularity::Channel;
    scheme.size = 0;
    scheme.isSizeFree = false;
    if (strategy == "block" && member(weights, "block_structure") == Json{128, 128}) {
        scheme.granularity = Granularity::Block;
        scheme.size = 128;
    } else if ((strategy == "group" || strategy.empty()) && size > 0 && size < 1 << 24) {
        scheme.granularity = Granularity::Group;
        scheme.size = static_cast<std::uint32_t>(size);
    }
    return scheme;
}

Shape scaleShape(const Encoding& encoding, const Scheme& scheme) {
    return scheme.granularity == Granularity::Tensor ? Shape{1} : Shape{encoding.scaleRows(), encoding.scaleCols()};
}

Shape packedShape(const Encoding& encoding, const Scheme& scheme) {
    return {encoding.rows, encoding.codes.sizeOf(1) / (info(scheme.element()).isInteger() ? 4 : 1)};
}

Shape zeroShape(const Encoding& encoding) {
    return {encoding.zeros->sizeOf(encoding.scaleRows()) / 4 / encoding.scaleCols(), encoding.scaleCols()};
}

Shape takeLogicalShape(Layer& layer, const Scheme& scheme) {
    if (!layer.find("weight_packed")) {
        return layer.take("weight", scheme.element(), 2).shape;
    }
    if (info(scheme.element()).isFloat()) {
        const Shape& packed = layer.take("weight_packed", DType::U8, 2).shape;
        return {packed[0], packed[1] * 2};
    }
    layer.take("weight_packed", DType::I32, 2);
    const std::vector<double> shape = layer.takeNumbers("weight_shape");
    if (shape.size() != 2 || !std::ranges::all_of(shape, [](double size) { return size >= 1 && size < 0x1p28; })) {
        fail("its weight_shape is not that of a matrix");
    }
    return {static_cast<std::uint64_t>(shape[0]), static_cast<std::uint64_t>(shape[1])};
}

void takeZeroPoints(Layer& layer, Encoding& encoding) {
    const Tensor* zeros = encoding.zeros ? &layer.take("weight_zero_point") : layer.takeIfAny("weight_zero_point");
    if (zeros && zeros->dtype == DType::I32 && encoding.zeros) {
        requireShape(*zeros, zeroShape(encoding));
        encoding.zeros->bytes = zeros->bytes;
    } else if (zeros && zeros->count() == encoding.blockCount()) {
        encoding.zeros = Grid{.bytes = zeros->bytes, .dtype = zeros->dtype};
    } else if (zeros) {
        fail("its zero points do not match its scales");
    }
}

Tensor readAs(Layer& layer, const Json& group) {
    const Scheme scheme = schemeOf(member(group, "weights"));
    const Shape shape = takeLogicalShape(layer, scheme);
    const Tensor& scales = layer.take("weight_scale");
    Encoding encoding = compressedTensorsEncoding(shape, scheme, scales.dtype);
    if (const Tensor* packed = layer.find("weight_packed")) {
        requireShape(*packed, packedShape(encoding, scheme));
        encoding.codes.bytes = packed->bytes;
    } else {
        encoding.codes = {.bytes = layer.find("weight")->bytes, .dtype = scheme.element()};
    }
    const DType scaleType = scales.dtype == DType::U8 ? DType::F8E8M0 : scales.dtype;
    if (scaleType != encoding.scales.dtype || !info(scaleType).isFloat() || scales.count() != encoding.blockCount()) {
        fail("its scales do not match its config");
    }
    if (scales.shape.size() > 1 && scales.count() > 1) {
        requireShape(scales, scaleShape(encoding, scheme));
    }
    encoding.scales.bytes = scales.bytes;
    takeZeroPoints(layer, encoding);
    if (encoding.divisor) {
        encoding.divisor = layer.takeFloats("weight_global_scale", 1);
    }
    if (layer.find("weight_g_idx")) {
        const std::vector<double> groups = layer.takeNumbers("weight_g_idx");
        // An index of -1 is one that was never filled in.
        if (std::ranges::all_of(groups, [](double index) { return index >= 0 && index < 0x1p31; })) {
            encoding.blockOfCol.assign(groups.begin(), groups.end());
        }
    }
    Json declaration = group;
    declaration.erase("targets");
    if (textOf(declaration, "format").empty()) {
        declaration["format"] = member(layer.context.config, "format");
    }
    return layer.finish({.name = "weight", .shape = shape, .dtype = scheme.element()},
                        {.layout = std::string(compressedTensorsLayout),
                         .scheme = scheme.name(),
                         .encoding = std::move(encoding),
                         .declaration = dumpJson(declaration)});
}

/// The group that has the layer's name among its targets, if any has.
const Json* groupNaming(const Json& groups, const std::string& layer) {
    for (const Json& group : groups) {
        for (const Json& target : member(group, "targets")) {
            if (target.is_string() && target.get_ref<const std::string&>() == layer) {
                return &group;
            }
        }
    }
    return nullptr;
}

} // namespace

Json compressedTensorsGroup(const Scheme& scheme) {
    constexpr std::array strategies{"tensor", "channel", "group", "block"};
    const DTypeInfo& element = info(scheme.element());
    Json weights{{"num_bits", element.bits},
                 {"type", element.isFloat() ? "float" : "int"},
                 {"symmetric", !scheme.asymmetric},
                 {"dynamic", false},
                 {"strategy", strategies[static_cast<std::size_t>(scheme.granularity)]}};
    if (scheme.granularity == Granularity::Group) {
        weights["group_size"] = scheme.size;
    } else if (scheme.granularity == Granularity::Block) {
        weights["block_structure"] = {scheme.size, scheme.size};
    }
    if (scheme.family->scaleRule == ScaleRule::TwoLevel) {
        weights["strategy"] = "tensor_group";
        weights["scale_dtype"] = "torch.float8_e4m3fn";
    } else if (scheme.family->scaleRule == ScaleRule::PowerOfTwo) {
        weights["scale_dtype"] = "torch.uint8";
    }
    Json group{{"format", formatOf(scheme)}, {"weights", weights}};
    // vLLM multiplies in fp8 only if told to quantize the activations too, which it does as they come.
    if (element.type == DType::F8E4M3FN) {
        Json& inputs = group["input_activations"];
        inputs = {{"num_bits", 8}, {"type", "float"}, {"symmetric", true}, {"dynamic", true}, {"strategy", "token"}};
        if (scheme.granularity == Granularity::Block) {
            inputs.update({{"strategy", "group"}, {"group_size", scheme.size}});
        }
    }
    return group;
}

Encoding compressedTensorsEncoding(const Shape& shape, const Scheme& scheme, DType floatType) {
    Encoding encoding{.rows = shape[0], .cols = shape[1], .blockCols = scheme.size != 0 ? scheme.size : shape[1]};
    if (scheme.granularity == Granularity::Tensor || scheme.granularity == Granularity::Block) {
        encoding.blockRows = scheme.size != 0 ? scheme.size : shape[0];
    }
    const DTypeInfo& element = info(scheme.element());
    encoding.codes = element.isInteger() ? packedIntegers(element.bits, encoding.cols, Packing::LowFirst)
                                         : Grid{.dtype = element.type};
    encoding.scales.dtype = floatType;
    if (scheme.asymmetric) {
        encoding.zeros = packedIntegers(element.bits, encoding.scaleCols(), Packing::DownWords);
    }
    if (scheme.family->scaleRule == ScaleRule::TwoLevel) {
        encoding.scales.dtype = DType::F8E4M3FN;
        encoding.divisor = Grid{};
    } else if (scheme.family->scaleRule == ScaleRule::PowerOfTwo) {
        encoding.scales.dtype = DType::F8E8M0;
    }
    encoding.complete();
    return encoding;
}

Tensor toCompressedTensors(const Tensor& source, DType floatType, const QuantizeOptions& options) {
    const Scheme& scheme = options.scheme;
    Quantized quantized{.layout = std::string(compressedTensorsLayout),
                        .scheme = scheme.name(),
                        .floatType = floatType,
                        .encoding =
                            quantize(source, compressedTensorsEncoding(source.shape, scheme, floatType), options)};
    const Encoding& e = quantized.encoding;
    quantized.parts.reserve(3);
    const auto add = [&](std::string_view suffix, Shape shape, DType dtype, Bytes bytes) {
        quantized.parts.push_back({.name = source.name + std::string(suffix),
                                   .shape = std::move(shape),
                                   .dtype = dtype,
                                   .bytes = std::move(bytes)});
    };
    if (info(scheme.element()).isInteger()) {
        add("_packed", packedShape(e, scheme), DType::I32, e.codes.bytes);
        add("_shape", {2}, DType::I64, Bytes::copyOf<std::uint64_t>(source.shape));
    } else if (e.codes.bits() < 8) {
        add("_packed", packedShape(e, scheme), DType::U8, e.codes.bytes);
    } else {
        add("", source.shape, e.codes.dtype, e.codes.bytes);
    }
    add("_scale", scaleShape(e, scheme), e.scales.dtype == DType::F8E8M0 ? DType::U8 : e.scales.dtype, e.scales.bytes);
    if (e.zeros) {
        add("_zero_point", zeroShape(e), DType::I32, e.zeros->bytes);
    }
    if (e.divisor) {
        add("_global_scale", {1}, DType::F32, e.divisor->bytes);
    }
    return withQuantized(source, scheme.element(), std::move(quantized));
}

/// Groups name their layers by patterns and by class, which a file does not record. So a layer belongs to the group
/// that names it, or else to the first that its parts fit.
std::optional<Tensor> readCompressedTensors(Layer& layer) {
    if (layer.context.method() != compressedTensorsLayout) {
        return std::nullopt;
    }
    if (!member(layer.context.config, "transform_config").empty()) {
        fail("its weights are stored rotated");
    }
    const Json& groups = member(layer.context.config, "config_groups");
    if (const Json* named = groupNaming(groups, layer.name())) {
        return readAs(layer, *named);
    }
    std::string cause = "its config has no groups";
    for (const Json& group : groups) {
        try {
            Layer trial = layer;
            readAs(trial, group);
            return readAs(layer, group);
        } catch (const Error& error) {
            cause = error.what();
        }
    }
    fail("{}", cause);
}

} // namespace ingot::safetensors
