#include "core/convert/prepare.h"

#include "core/passes/take_weights.h"
#include "core/targets/registry.h"

namespace ingot {

CheckpointPtr prepare(const CheckpointPtr& source, const Plan& plan) {
    return findTarget(plan.target, *source).adapt(takeWeights(source, plan.weights), plan.options);
}

Plan preparationOf(const Plan& plan) {
    return {.target = plan.target, .options = plan.options, .weights = plan.weights, .merges = plan.merges};
}

} // namespace ingot
