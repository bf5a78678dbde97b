#include "core/convert/prepare.h"

#include "core/passes/merge/merge.h"
#include "core/passes/take_weights.h"
#include "core/targets/registry.h"

namespace ingot {

CheckpointPtr prepare(const CheckpointPtr& source, const Plan& plan) {
    std::vector<std::pair<fs::path, double>> adapters;
    adapters.reserve(plan.merges.size());
    for (const Merge& merge : plan.merges) {
        adapters.emplace_back(merge.adapter, merge.strength);
    }
    const CheckpointPtr merged = mergeAdapters(takeWeights(source, plan.weights), adapters);
    return findTarget(plan.target, *source).adapt(merged, plan.options);
}

Plan preparationOf(const Plan& plan) {
    return {.target = plan.target, .options = plan.options, .weights = plan.weights, .merges = plan.merges};
}

} // namespace ingot
