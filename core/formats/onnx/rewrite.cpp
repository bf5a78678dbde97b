#include "core/formats/onnx/rewrite.h"

#include "core/formats/onnx/contents.h"
#include "core/formats/onnx/operators.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/formats/onnx/quantized_forms.h"
#include "core/io/error.h"

namespace ingot::onnx {
namespace {

bool isUnchanged(const Tensor& before, const Tensor& after) {
    return before.dtype == after.dtype && before.quantized == after.quantized &&
           before.bytes.source() == after.bytes.source() && before.bytes.offset() == after.bytes.offset();
}

std::vector<Change> findChanges(const Contents& contents, const Checkpoint& checkpoint) {
    std::vector<const Tensor*> now(contents.tensors.size());
    for (const Tensor& tensor : checkpoint.tensors) {
        now.at(tensor.id) = &tensor;
    }
    std::vector<Change> changes;
    for (std::size_t id = 0; id < now.size(); ++id) {
        const Tensor& before = contents.tensors[id];
        const Value* value = contents.values[id];
        if (now[id] && now[id]->name != before.name) {
            fail("{} cannot be renamed: the graph refers to it by name", before.name);
        }
        if (now[id] && isUnchanged(before, *now[id])) {
            continue;
        }
        const bool dropsSparse = now[id] == nullptr && value != nullptr && value->sparse != nullptr;
        if (!value || (!before.notes().pinned.empty() && !dropsSparse)) {
            fail("{} cannot be {}: {}", before.name, now[id] ? "converted" : "dropped", before.notes().pinned);
        }
        const bool isListedPlainly = before.quantized && value->name == before.name + "_quantized";
        changes.push_back({{value->scope->id, isListedPlainly ? before.name : value->name},
                           usageOf(contents.graph, *value, before),
                           &before,
                           now[id],
                           value->name});
        if (const auto tied = now[id] ? std::nullopt : contents.tiedHead.in(contents); tied && tied->head == id) {
            changes.back().transposeOf = Place{0, contents.values[tied->table]->name};
        }
    }
    return changes;
}

bool keepsCodes(const Change& change) {
    return change.after != nullptr && change.after->quantized && !isDecoded(*change.after->quantized);
}

/// The first opset that has the types of the new tensors. The target picks no form that needs a later one.
std::int64_t opsetFor(Changes changes) {
    std::int64_t opset = 0;
    for (const Change& change : changes) {
        if (change.after && !keepsCodes(change)) {
            opset = std::max(opset, opsetToCast(change.after->dtype));
        }
    }
    return opset;
}

void applyChanges(Model& model, Changes changes) {
    const auto run = [&](void (*pass)(Model&, Changes), const auto& concerns) {
        std::vector<Change> own;
        std::ranges::copy_if(changes, std::back_inserter(own), concerns);
        if (!own.empty()) {
            pass(model, own);
        }
    };
    const auto needsCast = [](const Change& change) {
        return change.after && !keepsCodes(change) &&
               (!change.after->quantized || change.after->valueType() != change.usage.readType);
    };
    const auto isLinear = [](const Change& change) {
        return change.after && change.after->quantized && !keepsCodes(change);
    };

    run(unpackWeights, [](const Change& change) { return change.before->quantized != nullptr; });
    run(absorbCasts, [](const Change& change) { return change.after && change.usage.isCast; });
    run(dropTensors, [](const Change& change) { return !change.after; });

    run(storeCasts, needsCast);
    run(storeLinear, isLinear);
    run(storeCodes, keepsCodes);
}

void applyMetadata(Model& model, const Metadata& metadata) {
    Repeated<EntryProto>& entries = *model.proto.mutable_metadata_props();
    const auto isSame = [](const EntryProto& entry, const auto& item) {
        return entry.key() == item.first && entry.value() == item.second;
    };
    if (std::ranges::equal(entries, metadata, isSame)) {
        return;
    }
    entries.Clear();
    for (const auto& [key, value] : metadata) {
        EntryProto& entry = *entries.Add();
        entry.set_key(key);
        entry.set_value(value);
    }
}

} // namespace

Model rewrite(const Checkpoint& checkpoint) {
    const bool inHalf = InHalf::marks(checkpoint);
    const Contents& contents = Contents::of(checkpoint);
    Model model = contents.model;
    if (const std::vector<Change> changes = findChanges(contents, checkpoint); !changes.empty() || inHalf) {
        requireRewritable(contents.graph);
        // The passes add initializers, which before IR 4 would all have to be inputs too.
        raiseIrVersion(model, 4);
        raiseOpset(model, opsetFor(changes));

        applyChanges(model, changes);
    }
    if (inHalf) {
        computeInHalf(model);
    }
    applyMetadata(model, checkpoint.metadata);
    return model;
}

void requireRewritable(const Graph& graph) {
    for (const Node& node : graph.nodes()) {
        if (!node.bodies.empty() && isKnownOperator(node)) {
            fail("the graph is invalid and cannot be converted: {} has a subgraph", node.label());
        }
    }
}

std::int64_t opsetToCast(DType type) {
    const DTypeInfo& facts = info(type);
    if (type == DType::BF16) {
        return 13;
    }
    if (facts.bits == 8 && facts.isFloat()) {
        return 19;
    }
    // Before 6, Cast named its type by a string.
    return facts.bits < 8 ? 21 : 6;
}

} // namespace ingot::onnx
