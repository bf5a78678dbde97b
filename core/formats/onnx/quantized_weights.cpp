#include "core/formats/onnx/quantized_weights.h"

#include "core/formats/onnx/code_patterns.h"
#include "core/formats/onnx/code_readers.h"
#include "core/formats/onnx/quantized_forms.h"
#include "core/io/error.h"
#include "core/model/values.h"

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

/// quantize_dynamic names the codes and the scales of `w` as `w_quantized` and `w_scale`.
std::string nameOfWeight(const Value& value, const std::string& scales) {
    const std::string name = scales.substr(0, scales.rfind("_scale"));
    const bool isFree = !name.empty() && value.scope->find(name) == nullptr;
    return value.isStored() && isFree && value.name == name + "_quantized" ? name : value.name;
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
    weight.tensor.name = nameOfWeight(*weight.value, quantized.parts[1].name);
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

NBitsForm formOfNode(const CodeReader& reader, std::span<const Tensor> parts) {
    const NodeProto& node = *reader.node->proto;
    const auto number = [&](const char* name) { return static_cast<std::uint64_t>(intAttribute(node, name, 0)); };
    const std::optional<DType> codeType = parseDType(fmt::format("u{}", intAttribute(node, "bits", 4)));
    NBitsForm form{number("N"), number("K"), number("block_size"), codeType.value_or(DType::Unknown), parts[1].dtype};
    if (reader.match["zero?"]) {
        form.zeroType = parts[2].dtype == DType::U8 ? form.codeType : form.scaleType;
    }
    form.outputsFirst = reader.isTransposed;
    return form;
}

/// The form that a packed lookup takes its parts to have.
NBitsForm formOfLookup(const Graph& graph, const CodeReader& reader, std::span<const Tensor> parts) {
    const Shape& shape = parts[0].shape;
    const std::optional<Tensor> width = graph.tensorOf(reader.match["width"]);
    if (shape.size() != 3 || parts[1].shape != Shape{shape[0], shape[1]} || !width || !width->isReadable() ||
        width->dtype != DType::I64 || width->shape != Shape{1} || readBits(*width, 0) != 2 * shape[1] * shape[2]) {
        return {};
    }
    return {.outputs = shape[0], .inputs = 2 * shape[1] * shape[2], .blockSize = 2 * shape[2], .outputsFirst = true};
}

bool holdsForm(std::span<const Tensor> parts, const NBitsForm& form) {
    if (!info(form.codeType).isQuantized() || !std::has_single_bit(form.blockSize) || form.blockSize < 16 ||
        !checkedCount(std::array{form.outputs, form.inputs}) ||
        !checkedCount(std::array{form.outputs, form.blockSize})) {
        return false;
    }
    const auto holds = [](const Tensor& part, const Shape& shape) { return checkedCount(shape) == part.count(); };
    const bool zerosFit = !form.zeroType || (holds(parts[2], form.zeroShape()) &&
                                             (parts[2].dtype == DType::U8 || parts[2].dtype == form.scaleType));
    const bool scalesFit =
        holds(parts[1], form.scaleShape()) && parts[1].dtype == form.scaleType && isLayerType(form.scaleType);
    return parts[0].dtype == DType::U8 && holds(parts[0], form.codeShape()) && scalesFit && zerosFit;
}

bool readsPacked(const CodeReader& reader) {
    return reader.pattern == nullptr || reader.pattern == &patterns::packedLookup();
}

Found packedWeight(const Graph& graph, QuantizedWeight weight, std::span<const CodeReader> readers,
                   std::vector<Tensor> parts) {
    const auto formOf = [&](const CodeReader& reader) {
        return reader.pattern ? formOfLookup(graph, reader, parts) : formOfNode(reader, parts);
    };
    const NBitsForm form = formOf(readers.front());
    const auto agrees = [&](const CodeReader& reader) {
        return readsPacked(reader) && formOf(reader) == form &&
               intAttribute(*reader.node->proto, "weight_prepacked", 0) == 0;
    };
    if (!std::ranges::all_of(readers, agrees) || !holdsForm(parts, form)) {
        return std::nullopt;
    }
    Encoding encoding = form.encoding();
    if (readers.front().match["blocks?"]) {
        if (parts.back().dtype != DType::I32 || parts.back().count() < form.inputs) {
            return std::nullopt;
        }
        encoding.blockOfCol.resize(form.inputs);
        parts.back().bytes.read(0, std::as_writable_bytes(std::span(encoding.blockOfCol)));
    }
    const int bits = info(form.codeType).bits;
    weight.tensor = {.shape = form.outputsFirst ? Shape{form.outputs, form.inputs} : Shape{form.inputs, form.outputs},
                     .dtype = parseDType(fmt::format("i{}", bits)).value()};
    return weightOf(std::move(weight),
                    {.layout = std::string(layouts::matMulNBits),
                     .scheme = fmt::format("int{}:g{}{}", bits, form.blockSize, form.zeroType ? ":asym" : ""),
                     .floatType = form.scaleType,
                     .encoding = std::move(encoding),
                     .parts = std::move(parts),
                     .isStoredTransposed = !form.outputsFirst});
}

/// The axis that a layer takes a list of scales to lie along; nothing if it takes only one scale.
std::optional<std::size_t> scaledAxis(const CodeReader& reader) {
    if (reader.layer == "MatMul") {
        return reader.isTransposed ? 0 : 1;
    }
    const bool picksScales = reader.pattern == &patterns::lookup() || reader.pattern == &patterns::shiftedLookup();
    return picksScales ? std::optional<std::size_t>(0) : std::nullopt;
}

std::string_view layoutOf(std::span<const CodeReader> readers) {
    const auto product = std::ranges::find(readers, "MatMul", &CodeReader::layer);
    if (product != readers.end()) {
        return product->pattern == &patterns::accurateProduct() ? layouts::matMulInteger : layouts::fastMatMulInteger;
    }
    return readers.front().layer == "Conv" ? layouts::convInteger : layouts::gather;
}

Found unpackedWeight(QuantizedWeight weight, std::span<const CodeReader> readers, std::vector<Tensor> parts) {
    const Tensor& scales = parts[1];
    const bool hasList = scales.count() > 1;
    const LinearForm form{.axis = hasList ? scaledAxis(readers.front()) : std::nullopt};
    const auto agrees = [&](const CodeReader& reader) {
        const std::optional<std::size_t> axis = scaledAxis(reader);
        const bool picksFromList = axis && reader.layer == "Gather";
        return !readsPacked(reader) && findAttribute(*reader.result->producer->proto, "output_dtype") == nullptr &&
               (!axis || parts[0].shape.size() == 2) && (hasList ? axis && axis == form.axis : !picksFromList);
    };
    if (scales.dtype != DType::F32 || scales.shape.size() > 1 || !std::ranges::all_of(readers, agrees) ||
        (parts.size() > 2 && parts[2].dtype != parts[0].dtype)) {
        return std::nullopt;
    }
    return linearWeight(std::move(weight), form, {.layout = std::string(layoutOf(readers)), .parts = std::move(parts)});
}

Found throughLayers(const Graph& graph, const Value& codes) {
    const std::vector<CodeReader> readers = findCodeReaders(graph, codes);
    if (readers.empty()) {
        return std::nullopt;
    }
    QuantizedWeight weight{.value = &codes, .partUses = {codes.uses.begin(), codes.uses.end()}};
    std::vector<Use> parts{codes.uses.front()};
    for (const std::string_view name : {"scale", "zero?", "blocks?"}) {
        const Match& first = readers.front().match;
        if (std::ranges::any_of(readers, [&](const CodeReader& reader) { return reader.match[name] != first[name]; })) {
            return std::nullopt;
        }
        if (first[name]) {
            parts.push_back(first.reads.find(name)->second);
        }
    }
    for (const CodeReader& reader : readers) {
        for (const auto& [name, use] : reader.match.reads) {
            if (name != "x" && name != "bias?" && name != "codes") {
                weight.partUses.push_back(use);
            }
        }
        weight.nodes.insert(weight.nodes.end(), reader.match.nodes.begin(), reader.match.nodes.end());
    }
    std::optional<std::vector<Tensor>> tensors = partsAt(graph, parts);
    if (!tensors) {
        return std::nullopt;
    }
    return readsPacked(readers.front()) ? packedWeight(graph, std::move(weight), readers, std::move(*tensors))
                                        : unpackedWeight(std::move(weight), readers, std::move(*tensors));
}

/// DynamicQuantizeLSTM holds both of its weights transposed, each with scales for every direction.
Found throughQuantizedLstm(const Graph& graph, const Value& codes) {
    const Use use = codes.uses.front();
    const std::size_t scaleSlot = 6 + 2 * use.slot;
    QuantizedWeight weight{.value = &codes, .partUses = {use, {use.node, scaleSlot}, {use.node, scaleSlot + 1}}};
    auto parts =
        codes.uses.size() == 1 && (use.slot == 1 || use.slot == 2) ? partsAt(graph, weight.partUses) : std::nullopt;
    if (!parts || parts->front().shape.size() != 3 || !info(parts->front().dtype).isQuantized() ||
        (*parts)[1].dtype != DType::F32) {
        return std::nullopt;
    }
    const Shape shape = parts->front().shape;
    const DType codeType = parts->front().dtype;
    const bool byChannel = (*parts)[1].shape == Shape{shape[0], shape[2]};
    Encoding encoding{.batches = shape[0],
                      .rows = shape[1],
                      .cols = shape[2],
                      .blockRows = shape[1],
                      .blockCols = byChannel ? 1 : shape[2],
                      .sharedScales = (*parts)[1].count() == 1 && shape[0] > 1,
                      .codes = {.dtype = codeType},
                      .zeros = Grid{.dtype = parts->back().dtype}};
    weight.tensor = {.shape = {shape[0], shape[2], shape[1]}, .dtype = codeType};
    weight.tensor.editNotes().pinned = "belongs to DynamicQuantizeLSTM, a quantized operator that is not rewritten";
    const std::string scheme =
        familyOf(codeType) + (byChannel ? "" : ":tensor") + (shiftsCodes(parts->back()) ? ":asym" : "");
    return weightOf(std::move(weight), {.layout = use.node->proto->op_type(),
                                        .scheme = scheme,
                                        .encoding = std::move(encoding),
                                        .parts = std::move(*parts),
                                        .isStoredTransposed = true});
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
        if (codes.uses.front().node->op == "com.microsoft.DynamicQuantizeLSTM") {
            return throughQuantizedLstm(graph, codes);
        }
        Node* reader = codes.uses.front().slot == 0 ? onlyReader(&codes) : nullptr;
        if (reader && (reader->op == "DequantizeLinear" || reader->op == "com.microsoft.DequantizeLinear")) {
            return throughDequantizeLinear(graph, *reader);
        }
        return reader && reader->op == "Cast" ? throughCastAndMul(graph, *reader) : throughLayers(graph, codes);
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
