#include "core/formats/onnx/usage.h"

#include "core/formats/onnx/quantized_forms.h"

namespace ingot::onnx {
namespace {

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

private:
    std::optional<std::size_t> through(const Use& use) {
        const Node& node = *use.node;
        metLookup = metLookup || node.op == "Gather" || node.op == "com.microsoft.EmbedLayerNormalization";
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
    int stepsLeft_ = 256; ///< Keeps the search short, and ends it in a graph with a cycle.
};

bool onlyProducts(const Value& value, const Shape& shape, std::size_t axis) {
    return !value.isOutput && std::ranges::all_of(value.uses, [&](const Use& use) {
        const Node& node = *use.node;
        return (node.op == "MatMul" || node.op == "Gemm") && use.slot == 1 && node.input(0) && node.output(0) &&
               !hasOpenAttribute(*node.proto) && (layerAxis(use, shape) == 0) == (axis == 0);
    });
}

} // namespace

Usage usageOf(const Value& value, const Tensor& tensor) {
    if (tensor.quantized && tensor.quantized->layout == layouts::matMulNBits) {
        return {.readType = tensor.valueType(),
                .channelAxis = tensor.quantized->isStoredTransposed ? 1 : 0,
                .onlyProducts = true};
    }
    const std::optional<DType> cast = info(tensor.valueType()).isFloat() ? commonCast(value) : std::nullopt;
    Usage usage{.readType = cast.value_or(tensor.valueType()), .isCast = cast.has_value(), .isOutput = value.isOutput};
    if (tensor.shape.size() >= 2) {
        AxisSearch search(tensor.shape);
        usage.channelAxis = search.from(&value);
        usage.isLookedUp = search.metLookup;
    }
    if (tensor.shape.size() == 2 && usage.channelAxis) {
        const auto feedsProducts = [&](const Value& read) {
            return onlyProducts(read, tensor.shape, *usage.channelAxis);
        };
        usage.onlyProducts =
            cast ? std::ranges::all_of(value.uses, [&](const Use& use) { return feedsProducts(*use.node->output(0)); })
                 : feedsProducts(value);
    }
    return usage;
}

std::optional<DType> commonCast(const Value& value) {
    if (value.uses.empty() || value.uses.front().node->op != "Cast" || value.isOutput) {
        return std::nullopt;
    }
    const auto targetOf = [](const Use& use) { return dtypeOf(intAttribute(*use.node->proto, "to", 0)); };
    const DType type = targetOf(value.uses.front());
    const auto seesValue = [&](const Use& use) { return use.node->scope->find(value.name) == &value; };
    const bool agree = std::ranges::all_of(value.uses, [&](const Use& use) {
        const Value* result = use.node->output(0);
        return use.node->op == "Cast" && use.node->inputs.size() == 1 && targetOf(use) == type && result &&
               !result->isOutput && std::ranges::all_of(result->uses, seesValue);
    });
    return agree && info(type).isFloat() && info(type).bits >= 16 ? std::optional(type) : std::nullopt;
}

} // namespace ingot::onnx
