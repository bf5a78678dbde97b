#include "core/passes/gguf_changes.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/transposed.h"
#include "core/passes/views.h"

#include <cmath>
#include <numeric>

namespace ingot {
namespace {

using Order = std::vector<std::uint64_t>;

void require(bool fits, const Tensor& tensor) {
    if (!fits) {
        fail("{} has the shape {}, which does not suit the model's config", tensor.name, formatShape(tensor.shape));
    }
}

/// The last of `size` places are runs of `outer` x `inner` pieces of `unit` each, and become `inner` x `outer`.
Order swapAxes(std::uint64_t size, std::uint64_t runs, std::uint64_t outer, std::uint64_t inner, std::uint64_t unit) {
    const std::uint64_t runSize = outer * inner * unit;
    const std::uint64_t start = size - runs * runSize;
    Order order(size);
    std::iota(order.begin(), order.end(), 0);
    for (std::uint64_t place = 0; place < runs * runSize; ++place) {
        const std::uint64_t piece = place % runSize / unit;
        order[start + place] =
            start + place / runSize * runSize + (piece % outer * inner + piece / outer) * unit + place % unit;
    }
    return order;
}

/// For each row or column in GGUF, the one that transformers has it in.
Order orderOf(Change change, const Tensor& tensor, const DecoderConfig& config) {
    const std::uint64_t size = change == Change::ValueHeadColumns ? tensor.shape.back() : tensor.shape.front();
    if (change == Change::RopePairs) {
        require(size % config.headSize() == 0 && config.headSize() % 2 == 0, tensor);
        return swapAxes(size, size / config.headSize(), 2, config.headSize() / 2, 1);
    }
    const std::uint64_t keyHeads = config.size("linear_num_key_heads");
    const std::uint64_t valueHeads = config.size("linear_num_value_heads");
    const std::uint64_t unit =
        change == Change::ValueHeadScalars || change == Change::DecayRates ? 1 : config.size("linear_value_head_dim");
    require(keyHeads > 0 && valueHeads % keyHeads == 0 && valueHeads * unit <= size, tensor);
    return swapAxes(size, 1, keyHeads, valueHeads / keyHeads, unit);
}

Order inverseOf(const Order& order) {
    Order inverse(order.size());
    for (std::size_t place = 0; place < order.size(); ++place) {
        inverse[order[place]] = place;
    }
    return inverse;
}

/// gpt-oss stores its quantized experts the way that llama.cpp wants them.
Tensor transposedExperts(const Tensor& tensor) {
    if (tensor.shape.size() < 2) {
        return tensor; // The layer's bias.
    }
    if (!isTransposed(tensor) || tensor.shape.size() != 3) {
        return transposeMatrices(tensor);
    }
    Tensor stored = inStoredOrder(tensor);
    stored.id = tensor.id;
    stored.file = tensor.file;
    return stored;
}

/// Where each row of the gate's experts, and then of the up projection's, lies among the joined rows.
Order splitOrder(Change change, std::uint64_t experts, std::uint64_t half) {
    Order order;
    for (std::uint64_t row = 0; row < 2 * experts * half; ++row) {
        const std::uint64_t side = row / (experts * half);
        const std::uint64_t start = row % (experts * half) / half * 2 * half;
        order.push_back(start + (change == Change::SplitHalves ? side * half + row % half : row % half * 2 + side));
    }
    return order;
}

std::vector<Tensor> split(Change change, const Tensor& tensor) {
    const Tensor joined =
        change == Change::SplitAlternate && tensor.shape.size() == 3 ? transposedExperts(tensor) : tensor;
    Shape shape = joined.shape;
    require((shape.size() == 3 || (shape.size() == 2 && !joined.quantized)) && shape[1] % 2 == 0, tensor);
    shape[1] /= 2;
    const Order order = splitOrder(change, shape[0], shape[1]);
    const auto middle = order.begin() + std::ssize(order) / 2;
    return {gatherRows(joined, shape, {order.begin(), middle}), gatherRows(joined, shape, {middle, order.end()})};
}

Tensor join(Change change, std::span<const Tensor> halves) {
    Shape shape = halves.front().shape;
    require(halves.size() == 2 && shape.size() >= 2 && halves.back().shape == shape, halves.front());
    Order order = inverseOf(splitOrder(change, shape[0], shape[1]));
    shape[1] *= 2;
    const Tensor joined = gatherRows(concatenate(halves, shape), shape, std::move(order));
    return change == Change::SplitAlternate && shape.size() == 3 ? transposeMatrices(joined) : joined;
}

Tensor reshaped(const Tensor& tensor, Shape shape) {
    Tensor result = tensor.quantized ? scaleAxes(tensor, {}, {}, DType::F32) : tensor;
    result.shape = std::move(shape);
    return result;
}

} // namespace

std::vector<Tensor> applyChange(Change change, const Tensor& tensor, const DecoderConfig& config) {
    require(change == Change::None || (!tensor.shape.empty() && tensor.count() > 0), tensor);
    switch (change) {
    case Change::None:
        return {tensor};
    case Change::Transpose:
        return {transposedExperts(tensor)};
    case Change::SplitHalves:
    case Change::SplitAlternate:
        return split(change, tensor);
    case Change::Flatten:
        return {reshaped(tensor, {tensor.count()})};
    case Change::ValueHeadColumns:
        return {gatherColumns(tensor, orderOf(change, tensor, config))};
    default:
        break;
    }
    // A depthwise convolution loses its axis of one.
    const Shape shape =
        tensor.shape.size() == 3 ? Shape{tensor.shape[0], tensor.count() / tensor.shape[0]} : tensor.shape;
    const Tensor ordered = gatherRows(tensor, shape, orderOf(change, tensor, config));
    return {change == Change::DecayRates ? mapValues(ordered, [](float x) { return -std::exp(x); }) : ordered};
}

Tensor undoChange(Change change, std::span<const Tensor> tensors, const DecoderConfig& config) {
    const Tensor& tensor = tensors.front();
    require(change == Change::None || (!tensor.shape.empty() && tensor.count() > 0), tensor);
    switch (change) {
    case Change::None:
        return tensor;
    case Change::Transpose:
        return transposedExperts(tensor);
    case Change::SplitHalves:
    case Change::SplitAlternate:
        return join(change, tensors);
    case Change::Flatten:
        return reshaped(tensor, {1, tensor.count()});
    case Change::ValueHeadColumns:
        return gatherColumns(tensor, inverseOf(orderOf(change, tensor, config)));
    default:
        break;
    }
    const Tensor ordered = gatherRows(tensor, tensor.shape, inverseOf(orderOf(change, tensor, config)));
    if (tensor.name.ends_with("conv1d.weight")) {
        return reshaped(ordered, {tensor.shape[0], 1, tensor.count() / tensor.shape[0]});
    }
    return change == Change::DecayRates ? mapValues(ordered, [](float x) { return std::log(-x); }) : ordered;
}

} // namespace ingot
