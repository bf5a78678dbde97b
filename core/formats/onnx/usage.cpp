#include "core/formats/onnx/usage.h"

#include "core/formats/onnx/code_readers.h"

namespace ingot::onnx {
namespace {

/// In steps. It also ends a search in a graph with a cycle.
constexpr int longestSearch = 256;

/// The axis of a weight's output channels, from the end if negative, where a layer reads it.
std::optional<std::int64_t> layerAxis(const Use& use, const Shape& shape) {
    const Node& node = *use.node;
    const auto attribute = [&](const char* name) { return intAttribute(*node.proto, name, 0); };
    if (node.op == "MatMul") {
        return use.slot == 1 ? -1 : -2;
    }
    if (node.op == "Gemm" && use.slot < 2) {
        const bool isByColumn = use.slot == 1 ? attribute("transB") == 0 : attribute("transA") != 0;
        return isByColumn ? 1 : 0;
    }
    if (node.op == "Conv" && use.slot == 1) {
        return 0;
    }
    if (node.op == "ConvTranspose" && use.slot == 1) {
        const bool isDepthwise = attribute("group") > 1 && shape[1] == 1;
        return isDepthwise ? 0 : 1;
    }
    if (node.op == "Gather" && use.slot == 0) {
        return attribute("axis");
    }
    const bool isRecurrent = node.op == "LSTM" || node.op == "GRU" || node.op == "RNN";
    if ((isRecurrent && (use.slot == 1 || use.slot == 2)) || (node.op == "com.microsoft.Attention" && use.slot == 1)) {
        return 1;
    }
    if (node.op == "com.microsoft.EmbedLayerNormalization" && use.slot >= 2 && use.slot <= 4) {
        return 0;
    }
    return std::nullopt;
}

/// Finds the first layer that reads a weight, looking through what only renames, retypes or transposes it.
class AxisSearch {
public:
    explicit AxisSearch(const Shape& shape) : shape_(shape), rank_(std::ssize(shape)) {}

    std::optional<std::size_t> from(const Value* value) {
        for (std::size_t index = 0; value && index < value->uses.size() && stepsLeft_ > 0; ++index) {
            --stepsLeft_;
            if (const auto axis = through(value->uses[index])) {
                return axis;
            }
        }
        return std::nullopt;
    }

    bool metLookup = false;
    bool metConvolution = false;

private:
    std::optional<std::size_t> through(const Use& use) {
        const Node& node = *use.node;
        metLookup = metLookup || node.op == "Gather" || node.op == "com.microsoft.EmbedLayerNormalization";
        metConvolution = metConvolution || node.op == "Conv" || node.op == "ConvTranspose";
        if (node.callee) {
            return use.slot < node.callee->inputs.size() ? from(node.callee->inputs[use.slot]) : std::nullopt;
        }
        if (use.slot == 0 && (node.op == "Identity" || node.op == "Cast" || node.op == "CastLike")) {
            return from(node.output(0));
        }
        if (node.op != "Transpose") {
            return within(layerAxis(use, shape_));
        }
        const std::optional<std::size_t> axis = from(node.output(0));
        const AttributeProto* order = findAttribute(*node.proto, "perm");
        if (!axis || (order && order->ints_size() != rank_)) {
            return std::nullopt;
        }
        const auto transposed = static_cast<int>(*axis);
        return within(order ? order->ints(transposed) : -1 - transposed);
    }

    [[nodiscard]] std::optional<std::size_t> within(std::optional<std::int64_t> axis) const {
        if (!axis || *axis < -rank_ || *axis >= rank_) {
            return std::nullopt;
        }
        return static_cast<std::size_t>(*axis < 0 ? *axis + rank_ : *axis);
    }

    const Shape& shape_;
    std::int64_t rank_;
    int stepsLeft_ = longestSearch;
};

/// Returns whether nothing but layers read `value`, which is the matrix or, if `flip` is 1, its transpose.
bool addLayers(const Value& value, std::size_t flip, int depth, Layers& layers) {
    constexpr int deepest = 8;
    const auto add = [&](const Use& use) {
        Node& node = *use.node;
        if (node.outputs.size() != 1 || !node.output(0) || node.callee || hasOpenAttribute(*node.proto)) {
            return false;
        }
        if (transposesMatrix(node) || (node.op == "Identity" && node.inputs.size() == 1)) {
            layers.views.push_back(node.output(0));
            return addLayers(*node.output(0), node.op == "Identity" ? flip : 1 - flip, depth + 1, layers);
        }
        const bool looksUp = flip == 0 && looksUpRows(use);
        const bool multiplies = (node.op == "MatMul" || node.op == "Gemm") && use.slot == 1 && node.input(0) != nullptr;
        if (looksUp || multiplies) {
            layers.all.push_back({&node, layerAxis(use, {}) == 0 ? flip : 1 - flip});
        }
        return looksUp || multiplies;
    };
    return depth < deepest && !value.isOutput && !value.isRedefined && std::ranges::all_of(value.uses, add);
}

void noteLayers(std::span<const Layer> layers, std::size_t flip, Usage& usage) {
    usage.canReadCodes = usage.canReadCodes && !layers.empty();
    for (const Layer& layer : layers) {
        const bool looksUp = layer.node->op == "Gather";
        usage.channelAxis = usage.channelAxis.value_or(layer.channelAxis ^ flip);
        usage.canReadCodes =
            usage.canReadCodes && (layer.channelAxis ^ flip) == usage.channelAxis && (!looksUp || flip != 1);
        usage.isMultiplied = usage.isMultiplied || !looksUp;
        usage.isLookedUp = usage.isLookedUp || looksUp;
    }
}

/// Looks through what only renames or retypes a value, and into functions.
bool isRearranged(const Value* value, int& stepsLeft) {
    if (value == nullptr) {
        return false;
    }
    return std::ranges::any_of(value->uses, [&](const Use& use) {
        const Node& node = *use.node;
        if (node.callee || node.op == "Identity" || node.op == "Cast" || node.op == "CastLike") {
            const bool enters = node.callee != nullptr && use.slot < node.callee->inputs.size();
            --stepsLeft;
            return stepsLeft < 0 || isRearranged(enters ? node.callee->inputs[use.slot] : node.output(0), stepsLeft);
        }
        constexpr auto ops = std::to_array<std::string_view>({"Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"});
        return std::ranges::count(ops, node.op) > 0;
    });
}

/// The Cast that a read is, or that alone reads the rows that it looks up; else null.
const Node* castOf(const Use& use) {
    const Node* node = use.node;
    if (const Value* rows = looksUpRows(use) ? node->output(0) : nullptr;
        rows != nullptr && !rows->isOutput && rows->uses.size() == 1) {
        node = rows->uses.front().node;
    }
    const bool isCast = node->op == "Cast" && node->inputs.size() == 1 && node->output(0) != nullptr;
    return isCast && node->scope == use.node->scope ? node : nullptr;
}

/// As it will be once the weight is unpacked.
Usage usageOfCodes(std::span<const CodeReader> readers, const Tensor& tensor) {
    const bool isMatrix = tensor.shape.size() == 2;
    Usage usage{.readType = tensor.valueType(), .canReadCodes = isMatrix};
    for (const CodeReader& reader : readers) {
        usage.isRearranged = usage.isRearranged || reader.isTransposed || reader.layer == "Identity";
        if (reader.layer == "Identity") {
            noteLayers(isMatrix ? findLayers(*reader.result).all : std::vector<Layer>(), reader.isTransposed ? 1 : 0,
                       usage);
        } else if (tensor.shape.size() >= 2) {
            const bool multiplies = reader.layer == "MatMul";
            const std::size_t axis = multiplies && !reader.isTransposed ? 1 : 0;
            usage.channelAxis = usage.channelAxis.value_or(axis);
            usage.isMultiplied = usage.isMultiplied || multiplies;
            usage.isLookedUp = usage.isLookedUp || reader.layer == "Gather";
            usage.isConvolved = usage.isConvolved || reader.layer == "Conv";
            usage.canReadCodes = usage.canReadCodes && axis == usage.channelAxis && !usage.isConvolved;
        }
    }
    return usage;
}

} // namespace

Usage usageOf(const Graph& graph, const Value& value, const Tensor& tensor) {
    if (tensor.quantized && value.isStored()) {
        return usageOfCodes(findCodeReaders(graph, value), tensor);
    }
    const std::optional<DType> cast = info(tensor.valueType()).isFloat() ? commonCast(value) : std::nullopt;
    Usage usage{.readType = cast.value_or(tensor.valueType()), .isCast = cast.has_value(), .isOutput = value.isOutput};
    if (tensor.shape.size() >= 2) {
        AxisSearch search(tensor.shape);
        usage.channelAxis = search.from(&value);
        usage.isLookedUp = search.metLookup;
        usage.isConvolved = search.metConvolution;
        int steps = longestSearch;
        usage.isRearranged = isRearranged(&value, steps);
    }
    usage.canReadCodes = tensor.shape.size() == 2 && usage.channelAxis;
    if (usage.canReadCodes && cast) {
        for (const Use& use : value.uses) {
            noteLayers(looksUpRows(use) ? std::vector{Layer{use.node}} : findLayers(*use.node->output(0)).all, 0,
                       usage);
        }
    } else if (usage.canReadCodes) {
        noteLayers(findLayers(value).all, 0, usage);
    }
    return usage;
}

Layers findLayers(const Value& matrix) {
    Layers layers;
    return addLayers(matrix, 0, 0, layers) ? std::move(layers) : Layers();
}

bool transposesMatrix(const Node& node) {
    if (node.op != "Transpose" || node.inputs.size() != 1 || node.outputs.size() != 1 || !node.output(0)) {
        return false;
    }
    const AttributeProto* order = findAttribute(*node.proto, "perm");
    return order == nullptr || std::ranges::equal(order->ints(), std::array{1, 0});
}

bool looksUpRows(const Use& use) {
    const Node& node = *use.node;
    return node.op == "Gather" && use.slot == 0 && node.input(1) != nullptr && node.output(0) != nullptr &&
           node.callee == nullptr && !hasOpenAttribute(*node.proto) && intAttribute(*node.proto, "axis", 0) == 0;
}

std::optional<DType> commonCast(const Value& value) {
    if (value.uses.empty() || !castOf(value.uses.front()) || value.isOutput) {
        return std::nullopt;
    }
    const auto targetOf = [](const Use& use) { return dtypeOf(intAttribute(*castOf(use)->proto, "to", 0)); };
    const DType type = targetOf(value.uses.front());
    const auto seesValue = [&](const Use& use) { return use.node->scope->find(value.name) == &value; };
    const bool agree = std::ranges::all_of(value.uses, [&](const Use& use) {
        const Value* result = use.node->output(0);
        return castOf(use) != nullptr && targetOf(use) == type &&
               (looksUpRows(use) || (!result->isOutput && std::ranges::all_of(result->uses, seesValue)));
    });
    return agree && info(type).isFloat() && info(type).bits >= 16 ? std::optional(type) : std::nullopt;
}

} // namespace ingot::onnx
