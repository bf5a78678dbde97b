#include "core/formats/onnx/layer_census.h"

#include "core/formats/onnx/usage.h"

#include <algorithm>

namespace ingot::onnx {
namespace {

/// The rows of a stored tensor that are added to something: all, or those that stored indices pick.
std::uint64_t rowsAdded(const Graph& graph, const Value& value, const Tensor& tensor) {
    const auto pastCast = [](const Value* read) {
        const bool isCast = read != nullptr && !read->uses.empty() && read->uses.front().node->op == "Cast";
        return isCast ? read->uses.front().node->output(0) : read;
    };
    const auto isAdded = [](const Value* read) {
        return read != nullptr && std::ranges::any_of(read->uses, [](const Use& use) { return use.node->op == "Add"; });
    };
    const Value* read = pastCast(&value);
    if (isAdded(read)) {
        return tensor.shape.back() > 1 ? tensor.shape[tensor.shape.size() - 2] : 0;
    }
    const Node* gather = read != nullptr && read->uses.size() == 1 ? read->uses.front().node : nullptr;
    const bool picks = gather != nullptr && gather->op == "Gather" && isAdded(pastCast(gather->output(0)));
    const std::optional<Tensor> indices = picks ? graph.tensorOf(gather->input(1)) : std::nullopt;
    return indices ? indices->count() : 0;
}

} // namespace

LayerCensus::LayerCensus(const Contents& contents) : isSmallConvolution(contents.tensors.size()) {
    constexpr std::size_t deep = 10;
    constexpr std::uint64_t small = 1 << 14;
    std::uint64_t total = 0;
    std::vector<std::size_t> convolutions;
    for (std::size_t id = 0; id < contents.tensors.size(); ++id) {
        const Tensor& tensor = contents.tensors[id];
        if (contents.values[id] && tensor.shape.size() >= 2) {
            const Usage usage = usageOf(contents.graph, *contents.values[id], tensor);
            total += usage.channelAxis ? tensor.count() : 0;
            hasMatrixLayers = hasMatrixLayers || (usage.canReadCodes && !usage.isLookedUp);
            fixedTokens = std::max(fixedTokens, rowsAdded(contents.graph, *contents.values[id], tensor));
            if (usage.isConvolved && usage.channelAxis) {
                convolutions.push_back(id);
            }
        }
    }
    if (convolutions.size() < deep) {
        return;
    }
    const auto isDense = [&](std::size_t id) { return contents.tensors[id].shape[1] > 1; };
    std::ranges::stable_sort(convolutions, {},
                             [&](std::size_t id) { return std::pair(isDense(id), contents.tensors[id].count()); });
    std::uint64_t room = total / 8;
    for (const std::size_t id : convolutions) {
        if (const std::uint64_t count = contents.tensors[id].count();
            count <= room && (count < small || !isDense(id))) {
            isSmallConvolution[id] = true;
            room -= count;
        }
    }
}

} // namespace ingot::onnx
