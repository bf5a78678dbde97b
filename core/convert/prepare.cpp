#include "core/convert/prepare.h"

#include "core/formats/gguf/gguf_format.h"
#include "core/model/typed_value.h"
#include "core/passes/from_gguf.h"
#include "core/passes/merge/merge.h"
#include "core/passes/take_weights.h"
#include "core/targets/llama_cpp.h"
#include "core/targets/registry.h"

#include <algorithm>

namespace ingot {

namespace {

/// An adapter has the original model's names and order of rows.
CheckpointPtr decodedForMerging(const Checkpoint& gguf) {
    auto model = std::make_shared<Checkpoint>(*fromGguf(gguf));
    if (std::ranges::any_of(gguf.tensors, [](const Tensor& tensor) { return tensor.quantized != nullptr; })) {
        model->notices.emplace_back("The merge decodes all of the GGUF's quantized weights. Unless the plan converts "
                                    "them again they stay f32.");
    }
    return model;
}

/// The way through transformers' config would lose what only a GGUF says, such as its name and its licence.
CheckpointPtr withMetadataOf(const Checkpoint& gguf, const Checkpoint& merged) {
    auto model = std::make_shared<Checkpoint>(merged);
    model->metadata = gguf.metadata;
    model->typedMetadata = gguf.typedMetadata;
    editMetadata(*model, "general.file_type", std::nullopt);
    return model;
}

} // namespace

CheckpointPtr prepare(const CheckpointPtr& source, const Plan& plan) {
    std::vector<std::pair<fs::path, double>> adapters;
    adapters.reserve(plan.merges.size());
    for (const Merge& merge : plan.merges) {
        adapters.emplace_back(merge.adapter, merge.strength);
    }
    CheckpointPtr model = takeWeights(source, plan.weights);
    const bool decodes = !adapters.empty() && model->format == ggufReader().name;
    const Target& target = findTarget(plan.target, *source);
    model = target.adapt(mergeAdapters(decodes ? decodedForMerging(*model) : model, adapters), plan.options);
    return decodes && &target == &llamaCppTarget() ? withMetadataOf(*source, *model) : model;
}

std::vector<std::size_t> withOffspring(const Checkpoint& original, const Checkpoint& prepared,
                                       std::span<const std::size_t> tensors) {
    std::vector<std::size_t> all(tensors.begin(), tensors.end());
    for (std::size_t i = original.tensors.size(); i < prepared.tensors.size(); ++i) {
        const std::optional<std::uint32_t> parent = prepared.tensors[i].notes().parent;
        if (tensors.size() == original.tensors.size() || (parent && std::ranges::binary_search(all, *parent))) {
            all.push_back(i);
        }
    }
    return all;
}

Plan preparationOf(const Plan& plan) {
    return {.target = plan.target, .options = plan.options, .weights = plan.weights, .merges = plan.merges};
}

} // namespace ingot
