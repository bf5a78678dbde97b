#include "core/formats/onnx/trace.h"

#include "core/formats/onnx/operators.h"

#include <unordered_map>

namespace ingot::onnx {

std::vector<Use> readsWhere(const Graph& graph, const InputTest& isWanted) {
    std::vector<Use> reads;
    for (const Value& value : graph.values()) {
        std::ranges::copy_if(value.uses, std::back_inserter(reads),
                             [&](const Use& use) { return isWanted(*use.node, use.slot); });
    }
    return reads;
}

std::vector<const Node*> traceBack(const Graph& graph, std::span<const Use> reads, const InputTest& follows) {
    std::vector<const Node*> readers(graph.values().size());
    std::vector<const Value*> pending;
    const auto mark = [&](const Value* value, const Node* reader) {
        if (value && !readers[value->id]) {
            readers[value->id] = reader;
            pending.push_back(value);
        }
    };
    for (const Use& read : reads) {
        mark(read.node->input(read.slot), read.node);
    }
    if (pending.empty()) {
        return readers;
    }

    std::unordered_multimap<const Value*, const Value*> sources; // What a value is, in another scope.
    for (const Node& node : graph.nodes()) {
        for (const Crossing& crossing : crossingsOf(node)) {
            sources.emplace(crossing.to, crossing.from);
        }
    }
    std::vector<bool> followed(graph.nodes().size());
    while (!pending.empty()) {
        const Value* value = pending.back();
        pending.pop_back();
        for (auto [source, end] = sources.equal_range(value); source != end; ++source) {
            mark(source->second, readers[value->id]);
        }
        if (const Node* node = value->producer; node != nullptr && !followed[node->id]) {
            followed[node->id] = true;
            for (std::size_t slot = 0; slot < node->inputs.size(); ++slot) {
                mark(follows(*node, slot) ? node->inputs[slot] : nullptr, readers[value->id]);
            }
        }
    }
    return readers;
}

} // namespace ingot::onnx
