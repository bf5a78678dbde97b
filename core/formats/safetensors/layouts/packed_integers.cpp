// GPTQ and AWQ. Both store a Linear weight transposed, with groups down its columns.
#include "core/formats/safetensors/layouts/layer.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/values.h"
#include "core/quant/cast.h"

namespace ingot::safetensors {
namespace {

/// Takes the scales and zero points of a stored matrix whose codes are in `encoding`.
Tensor finishGrouped(Layer& layer, Encoding encoding, Grid zeros, std::string layout) {
    const int bits = encoding.codes.bits();
    const Tensor& storedZeros = layer.take("qzeros", DType::I32, 2);
    const std::uint64_t groups = storedZeros.shape[0];
    const std::int64_t declared = integerOf(layer.context.config, "group_size", -1);
    const bool declaredFits = declared > 0 && divideUp(encoding.rows, static_cast<std::uint64_t>(declared)) == groups;
    if (!declaredFits && encoding.rows % groups != 0) {
        fail("its group size is not known");
    }
    encoding.blockRows = declaredFits ? static_cast<std::uint64_t>(declared) : encoding.rows / groups;

    encoding.scales = layer.takeFloats("scales", groups * encoding.cols);
    requireShape(*layer.find("scales"), {groups, encoding.cols});
    requireShape(storedZeros, {groups, encoding.cols * static_cast<std::uint64_t>(bits) / 32});
    zeros.bytes = storedZeros.bytes;
    encoding.zeros = std::move(zeros);

    const std::string size = groups == 1 ? ":channel" : fmt::format(":g{}", encoding.blockRows);
    const std::string scheme =
        fmt::format("int{}{}{}", bits, size, member(layer.context.config, "sym") == true ? "" : ":asym");
    return layer.finish(
        {.name = "weight", .shape = {encoding.cols, encoding.rows}, .dtype = bits <= 4 ? DType::U4 : DType::U8},
        {.layout = std::move(layout), .scheme = scheme, .encoding = std::move(encoding), .isStoredTransposed = true});
}

/// What each stored zero point of GPTQ stands for; empty if itself.
std::vector<float> gptqZeroTable(const Json& config, bool isVersion2, std::uint32_t bits) {
    const std::uint32_t count = 1U << bits;
    const bool hasExceptions =
        std::ranges::any_of(member(config, "dynamic"), [](const Json& own) { return member(own, "sym") == false; });
    std::vector<float> table;
    if (member(config, "sym") == true && !hasExceptions) {
        // Whatever is stored, as in vLLM's kernels. Some writers stored it wrongly.
        table.assign(count, static_cast<float>(count) / 2);
    } else if (!isVersion2) {
        if (bits == 3 && dumpJson(member(member(config, "meta"), "quantizer")).find("gptqmodel") != std::string::npos) {
            fail("versions of GPTQModel differ in how they store 3-bit zero points");
        }
        for (std::uint32_t stored = 0; stored < count; ++stored) {
            table.push_back(static_cast<float>((stored + 1) % count));
        }
    }
    return table;
}

/// AutoGPTQ gives every layer a bias, of zeros where the model has none.
bool hasPaddingBias(const Layer& layer) {
    return layer.find("bias") != nullptr && layer.context.family.has(family::Trait::WithoutBias, layer.name()) &&
           std::ranges::all_of(Layer(layer).takeNumbers("bias"), [](double value) { return value == 0; });
}

/// AWQ divides the output of some activations by scales of its own, which the layer after them makes up for.
const Tensor* takeActivationScales(Layer& layer) {
    if (!family::TensorName(layer.name()).matches(family::afterActivation)) {
        return nullptr;
    }
    const Tensor* scales = layer.takeSiblingIfAny("act.scales");
    return scales ? scales : layer.takeSiblingIfAny("gelu_impl.scales");
}

/// The weight as a model without those scales needs it: each column over its own.
Tensor withColumnsDivided(const Tensor& weight, const Tensor& divisors) {
    constexpr std::uint64_t widest = 1 << 22;
    if (!info(divisors.dtype).isFloat() || divisors.count() != weight.shape[1] || divisors.count() > widest) {
        fail("{} does not match its columns", divisors.name);
    }
    std::vector<float> factors(divisors.count());
    readValues(divisors, 0, std::span(factors));
    std::ranges::transform(factors, factors.begin(), [](float divisor) { return 1 / divisor; });
    Quantized quantized = *weight.quantized;
    quantized.encoding = {.codes = {.bytes = castTensor(weight, DType::F32).bytes},
                          .scales = {.bytes = Bytes::copyOf<float>(factors)}};
    quantized.encoding.scaleAlong(weight.shape, 1);
    quantized.isStoredTransposed = false;
    quantized.acceptStored();
    return withQuantized(weight, weight.dtype, std::move(quantized));
}

} // namespace

std::optional<Tensor> readGptq(Layer& layer) {
    const Json& config = layer.context.config;
    if (layer.context.method() != "gptq") {
        // Nothing in the tensors tells the two versions apart, and their zero points differ by one.
        fail("{}",
             config.is_null() ? "no config.json says how it is packed" : "its method is " + layer.context.method());
    }
    const std::string format =
        textOf(config, "checkpoint_format").empty() ? textOf(config, "format") : textOf(config, "checkpoint_format");
    if (!format.empty() && format != "gptq" && format != "gptq_v2") {
        fail("it is in GPTQ's {} format", format);
    }
    const Tensor& codes = layer.take("qweight", DType::I32, 2);
    const Tensor* zeros = layer.find("qzeros");
    // Layers may differ from the config's width, and the zero points show theirs.
    const std::uint64_t bits = zeros && zeros->shape.size() == 2 ? zeros->shape[1] * 32 / codes.shape[1] : 0;
    if (bits != 2 && bits != 3 && bits != 4 && bits != 8) {
        fail("its zero points fit no width of code");
    }
    const Grid packed{.dtype = DType::U8, .oddBits = static_cast<int>(bits)};
    Encoding encoding{.rows = codes.shape[0] * 32 / bits, .cols = codes.shape[1], .codes = packed};
    encoding.codes.bytes = codes.bytes;
    encoding.codes.packing = Packing::DownWords;
    if (layer.find("g_idx")) {
        for (const double group : layer.takeNumbers("g_idx")) {
            encoding.blockOfRow.push_back(group >= 0 && group < 0x1p31 ? static_cast<std::uint32_t>(group)
                                                                       : UINT32_MAX);
        }
    }
    Grid zeroGrid = packed;
    zeroGrid.table = gptqZeroTable(config, format == "gptq_v2", static_cast<std::uint32_t>(bits));
    if (hasPaddingBias(layer)) {
        layer.take("bias");
    }
    return finishGrouped(layer, std::move(encoding), std::move(zeroGrid), "GPTQ");
}

std::optional<Tensor> readAwq(Layer& layer) {
    const Json& config = layer.context.config;
    if (layer.context.method() != "awq") {
        return std::nullopt;
    }
    const std::string version =
        lowerCase(textOf(config, "version").empty() ? textOf(config, "format") : textOf(config, "version"));
    if ((!version.empty() && version != "gemm") || integerOf(config, "bits", 4) != 4) {
        fail("it is not in AWQ's 4-bit GEMM format");
    }
    const Tensor& codes = layer.take("qweight", DType::I32, 2);
    const Grid packed{.bytes = codes.bytes, .dtype = DType::U4, .packing = Packing::Interleaved};
    const Tensor* divisors = takeActivationScales(layer);
    Tensor weight =
        finishGrouped(layer, {.rows = codes.shape[0], .cols = codes.shape[1] * 8, .codes = packed}, packed, "AWQ");
    return divisors ? withColumnsDivided(weight, *divisors) : weight;
}

} // namespace ingot::safetensors
