#include "core/formats/onnx/quantized_weights.h"

#include "core/formats/onnx/quantized_forms.h"
#include "core/io/error.h"

#include <bit>

namespace ingot::onnx {
namespace {

using Found = std::optional<QuantizedWeight>;

/// The one node that reads a value, and that gives one value; null if there is no such node.
Node* onlyReader(const Value* value) {
    if (!value || value->uses.size() != 1 || value->isOutput || value->isRedefined) {
        return nullptr;
    }
    Node* node = value->uses.front().node;
    const std::size_t mostInputs = node->op == "Cast" ? 1 : 2 + (node->op.ends_with("DequantizeLinear") ? 1 : 0);
    return node->inputs.size() <= mostInputs && node->outputs.size() == 1 && node->output(0) &&
                   !hasOpenAttribute(*node->proto)
               ? node
               : nullptr;
}

bool namesInput(const Node& node, int slot) {
    return slot < node.proto->input_size() && !node.proto->input(slot).empty();
}

/// The stored tensors that these nodes read there, if every one is whole and has values.
std::optional<std::vector<Tensor>> partsAt(const Graph& graph, std::span<const Use> uses) {
    std::vector<Tensor> parts;
    for (const Use& use : uses) {
        const Value* value = use.node->input(use.slot);
        std::optional<Tensor> part = graph.tensorOf(value);
        if (!part || !part->isReadable() || part->count() == 0 || !part->notes().pinned.empty() || value->isRedefined) {
            return std::nullopt;
        }
        parts.push_back(std::move(*part));
    }
    return parts;
}

/// Quantizers write zero points even where all are zero.
bool shiftsCodes(const Tensor& zeros) {
    constexpr std::uint64_t worthReading = 64 << 10;
    return zeros.bytes.size() > worthReading || zeros.bytes.toString().find_first_not_of('\0') != std::string::npos;
}

std::string familyOf(DType codes) {
    const DTypeInfo& type = info(codes);
    if (type.isInteger()) {
        return fmt::format("{}int{}", type.kind == Kind::Unsigned ? "u" : "", type.bits);
    }
    return std::string(codes == DType::F8E4M3FN ? "fp8" : type.name);
}

/// Joins an encoding to the bytes of its parts.
Found weightOf(QuantizedWeight weight, Quantized quantized) {
    Encoding& encoding = quantized.encoding;
    encoding.codes.bytes = quantized.parts[0].bytes;
    encoding.scales.bytes = quantized.parts[1].bytes;
    if (encoding.zeros) {
        encoding.zeros->bytes = quantized.parts[2].bytes;
    }
    quantized.acceptStored();
    weight.tensor.name = weight.value->name;
    weight.tensor.file = quantized.parts[0].file;
    weight.tensor.quantized = std::make_shared<Quantized>(std::move(quantized));
    return weight;
}

Found linearWeight(QuantizedWeight weight, LinearForm form, Quantized quantized) {
    const std::vector<Tensor>& parts = quantized.parts;
    const bool hasZeros = parts.size() > 2;
    form.shape = parts[0].shape;
    form.codeType = parts[0].dtype;
    form.scaleType = parts[1].dtype;
    form.zeroType = hasZeros ? std::optional(parts[2].dtype) : std::nullopt;
    const DTypeInfo& codes = info(form.codeType);
    const bool areCodes = codes.isQuantized() || (codes.isInteger() && codes.bits <= 32);
    if (!areCodes || !info(form.scaleType).isFloat() || !isLayerType(quantized.floatType) ||
        checkedCount(form.scaleShape()) != parts[1].count() || (hasZeros && parts[2].count() != parts[1].count())) {
        return std::nullopt;
    }
    const std::string granularity = form.blockSize != 0 ? fmt::format(":g{}", form.blockSize) : "";
    quantized.scheme = familyOf(form.codeType) + (form.axis ? granularity : ":tensor") +
                       (hasZeros && shiftsCodes(parts[2]) ? ":asym" : "");
    quantized.encoding = form.encoding();
    weight.tensor = {.shape = form.shape, .dtype = form.codeType};
    return weightOf(std::move(weight), std::move(quantized));
}

Found throughDequantizeLinear(const Graph& graph, Node& node) {
    QuantizedWeight weight{.value = node.output(0), .partUses = {{&node, 0}, {&node, 1}}};
    if (namesInput(node, 2)) {
        weight.partUses.push_back({&node, 2});
    }
    auto parts = partsAt(graph, weight.partUses);
    if (!parts) {
        return std::nullopt;
    }
    const Tensor& scales = (*parts)[1];
    const auto rank = std::ssize(parts->front().shape);
    const std::int64_t axis = intAttribute(*node.proto, "axis", 1);
    LinearForm form{.shape = parts->front().shape};
    if (scales.count() > 1) {
        form.axis = static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
        form.blockSize = static_cast<std::uint64_t>(intAttribute(*node.proto, "block_size", 0));
        if (axis < -rank || axis >= rank || scales.shape != form.scaleShape()) {
            return std::nullopt;
        }
    }
    const std::int64_t outputType = intAttribute(*node.proto, "output_dtype", 0);
    const DType floatType = outputType != 0 ? dtypeOf(outputType) : scales.dtype;
    return linearWeight(
        std::move(weight), std::move(form),
        {.layout = std::string(layouts::dequantizeLinear), .floatType = floatType, .parts = std::move(*parts)});
}

/// Mul(Cast(codes), scales), or with zero points Mul(Sub(Cast(codes), Cast(zeros)), scales).
Found throughCastAndMul(const Graph& graph, Node& cast) {
    Node* mul = onlyReader(cast.output(0));
    Node* castZeros = nullptr;
    if (mul && mul->op == "Sub" && mul->input(0) == cast.output(0) && onlyReader(mul->input(1))) {
        castZeros = mul->input(1)->producer;
        mul = castZeros && castZeros->op == "Cast" ? onlyReader(mul->output(0)) : nullptr;
    }
    if (!mul || mul->op != "Mul" || findAttribute(*mul->proto, "axis")) {
        return std::nullopt;
    }
    const std::size_t scaleSlot = mul->input(0) && mul->input(0)->isStored() ? 0 : 1;
    QuantizedWeight weight{.value = mul->output(0), .partUses = {{&cast, 0}, {mul, scaleSlot}}};
    if (castZeros) {
        weight.partUses.push_back({castZeros, 0});
    }
    auto parts = partsAt(graph, weight.partUses);
    if (!parts || !info(parts->front().dtype).isQuantized()) {
        return std::nullopt;
    }
    const Shape& shape = parts->front().shape;
    const Tensor& scales = (*parts)[1];
    if (scales.shape.size() > shape.size() || (castZeros && parts->back().shape != scales.shape)) {
        return std::nullopt;
    }
    LinearForm form;
    if (scales.count() > 1) {
        const auto along = std::ranges::find(scales.shape, scales.count());
        if (along == scales.shape.end()) {
            return std::nullopt;
        }
        form.axis = shape.size() - static_cast<std::size_t>(scales.shape.end() - along);
    }
    const DType floatType = scales.dtype;
    return linearWeight(
        std::move(weight), std::move(form),
        {.layout = std::string(layouts::castAndMul), .floatType = floatType, .parts = std::move(*parts)});
}

/// Whether two MatMulNBits nodes decode the same weight.
bool decodeAlike(const Node& a, const Node& b) {
    const auto sameInput = [&](std::size_t slot) { return a.input(slot) == b.input(slot); };
    const auto sameAttribute = [&](const char* name) {
        return intAttribute(*a.proto, name, -1) == intAttribute(*b.proto, name, -1);
    };
    return b.op == matMulNBitsOp && b.output(0) != nullptr && b.input(0) != nullptr && !hasOpenAttribute(*b.proto) &&
           intAttribute(*b.proto, "weight_prepacked", 0) == 0 &&
           std::ranges::all_of(std::array<std::size_t, 4>{1, 2, 3, 4}, sameInput) &&
           std::ranges::all_of(std::array{"K", "N", "bits", "block_size"}, sameAttribute);
}

std::optional<NBitsForm> formOf(const Node& node, std::span<const Tensor> parts) {
    const auto number = [&](const char* name) {
        return static_cast<std::uint64_t>(intAttribute(*node.proto, name, 0));
    };
    const std::optional<DType> codeType = parseDType(fmt::format("u{}", intAttribute(*node.proto, "bits", 4)));
    NBitsForm form{number("N"), number("K"), number("block_size"), codeType.value_or(DType::Unknown), parts[1].dtype};
    if (!info(form.codeType).isQuantized() || !std::has_single_bit(form.blockSize) || form.blockSize < 16 ||
        !checkedCount(std::array{form.outputs, form.inputs}) ||
        !checkedCount(std::array{form.outputs, form.blockSize})) {
        return std::nullopt;
    }
    if (namesInput(node, 3)) {
        form.zeroType = parts[2].dtype == DType::U8 ? form.codeType : form.scaleType;
    }
    const TensorProto* codes =
        node.input(1)->initializer ? node.input(1)->initializer : &node.input(1)->producer->proto->attribute(0).t();
    form.outputsFirst = codes->doc_string() == outputsFirstMark;
    const auto holds = [](const Tensor& part, const Shape& shape) { return checkedCount(shape) == part.count(); };
    const bool zerosFit = !form.zeroType || (holds(parts[2], form.zeroShape()) &&
                                             (parts[2].dtype == DType::U8 || parts[2].dtype == form.scaleType));
    const bool scalesFit = holds(parts[1], form.scaleShape()) && isLayerType(form.scaleType);
    return parts[0].dtype == DType::U8 && holds(parts[0], form.codeShape()) && scalesFit && zerosFit
               ? std::optional(form)
               : std::nullopt;
}

Found throughMatMulNBits(const Graph& graph, const Value& codes) {
    Node& node = *codes.uses.front().node;
    if (codes.isOutput || !std::ranges::all_of(codes.uses, [&](const Use& use) {
            return use.slot == 1 && decodeAlike(node, *use.node);
        })) {
        return std::nullopt;
    }
    QuantizedWeight weight{.value = &codes};
    for (const Use& use : codes.uses) {
        for (const int slot : {1, 2, 3, 4}) {
            if (slot <= 2 || namesInput(node, slot)) {
                weight.partUses.push_back({use.node, static_cast<std::size_t>(slot)});
            }
        }
    }
    auto parts = partsAt(graph, std::span(weight.partUses).first(weight.partUses.size() / codes.uses.size()));
    const std::optional<NBitsForm> form = parts ? formOf(node, *parts) : std::nullopt;
    if (!form) {
        return std::nullopt;
    }
    Encoding encoding = form->encoding();
    if (namesInput(node, 4)) {
        if (parts->back().dtype != DType::I32 || parts->back().count() < form->inputs) {
            return std::nullopt;
        }
        encoding.blockOfCol.resize(form->inputs);
        parts->back().bytes.read(0, std::as_writable_bytes(std::span(encoding.blockOfCol)));
    }
    const int bits = info(form->codeType).bits;
    weight.tensor = {.shape =
                         form->outputsFirst ? Shape{form->outputs, form->inputs} : Shape{form->inputs, form->outputs},
                     .dtype = parseDType(fmt::format("i{}", bits)).value()};
    return weightOf(std::move(weight),
                    {.layout = std::string(layouts::matMulNBits),
                     .scheme = fmt::format("int{}:g{}{}", bits, form->blockSize, form->zeroType ? ":asym" : ""),
                     .floatType = form->scaleType,
                     .encoding = std::move(encoding),
                     .parts = std::move(*parts),
                     .isStoredTransposed = !form->outputsFirst});
}

bool isQuantizedOperator(const Node& node) {
    constexpr auto stems =
        std::to_array<std::string_view>({"Quantize", "Dequantize", "QLinear", "Integer", "QGemm", "QAttention",
                                         "QEmbed", "QMoE", "QOrdered", "NBits", "Bnb4", "FpQ4"});
    return node.callee == nullptr &&
           std::ranges::any_of(stems, [&](auto stem) { return node.proto->op_type().find(stem) != std::string::npos; });
}

/// The quantized operator that a read leads to at once: codes may be looked up first, and a weight's scale is
/// multiplied by that of the activations.
const Node* quantizedOperatorBehind(const Use& use) {
    const Node& node = *use.node;
    if (isQuantizedOperator(node)) {
        return node.op == matMulNBitsOp && use.slot == matMulNBitsBias ? nullptr : &node;
    }
    const Node* next = nullptr;
    if (node.op == "Mul" && use.slot < 2 && node.input(1 - use.slot)) {
        next = node.input(1 - use.slot)->producer;
        return next && next->op == "DynamicQuantizeLinear" ? next : nullptr;
    }
    if ((node.op == "Gather" || node.op == "Transpose") && use.slot == 0) {
        next = onlyReader(node.output(0));
    }
    return next && next->op == "DequantizeLinear" ? next : nullptr;
}

} // namespace

std::optional<QuantizedWeight> findQuantizedWeight(const Graph& graph, const Value& codes) {
    if (!codes.isStored() || codes.uses.empty()) {
        return std::nullopt;
    }
    try {
        if (codes.uses.front().node->op == matMulNBitsOp) {
            return throughMatMulNBits(graph, codes);
        }
        Node* reader = codes.uses.front().slot == 0 ? onlyReader(&codes) : nullptr;
        if (reader && (reader->op == "DequantizeLinear" || reader->op == "com.microsoft.DequantizeLinear")) {
            return throughDequantizeLinear(graph, *reader);
        }
        return reader && reader->op == "Cast" ? throughCastAndMul(graph, *reader) : std::nullopt;
    } catch (const Error&) {
        // Parts that do not fit together are listed one by one.
        return std::nullopt;
    }
}

std::string whyPartOfOperator(const Value& value) {
    for (const Use& use : value.uses) {
        if (const Node* node = quantizedOperatorBehind(use)) {
            return fmt::format("belongs to {}, a quantized operator that is not rewritten", node->proto->op_type());
        }
    }
    return {};
}

} // namespace ingot::onnx
