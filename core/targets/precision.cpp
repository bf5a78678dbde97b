#include "core/targets/precision.h"

#include "core/io/job.h"
#include "core/io/json.h"
#include "core/targets/linear_layers.h"

#include <fmt/core.h>

#include <set>

namespace ingot {
namespace {

using Action = Decision::Action;
using family::Role;

bool rounds(const Tensor& tensor, const Decision& decision) {
    if (tensor.quantized || !info(tensor.dtype).isFloat()) {
        return false;
    }
    // No two float types of one width hold each other's values. Nothing needs more than f32.
    return decision.action == Action::Quantize ||
           (decision.action == Action::Cast && info(*decision.cast).bits <= std::min(info(tensor.dtype).bits, 16));
}

std::string whyPrecise(const Tensor& tensor, const Component& component, const family::Family& family) {
    const Role role = family::roleOf(tensor);
    if (family::needsPrecision(role)) {
        return fmt::format("{}, which needs its precision", family::describe(role));
    }
    if (family.has(family::Trait::KeptInF32, tensor.name)) {
        return "transformers holds it in f32, since it needs the precision";
    }
    const bool isSetApart = !family.modelType().empty() && tensor.dtype == DType::F32 &&
                            info(component.floatType).bits == 16 && (role == Role::Other || role == Role::Router);
    return isSetApart ? "the model's makers left it in f32 when they halved the rest" : "";
}

} // namespace

void keepPreciseTensors(const Checkpoint& source, std::span<Decision> decisions) {
    const linear::Families families(source);
    std::vector<std::string> reasons(decisions.size());
    parallelFor(decisions.size(), [&](std::size_t i) {
        if (const Tensor& tensor = source.tensors[i]; rounds(tensor, decisions[i])) {
            reasons[i] = whyPrecise(tensor, source.componentOf(tensor), families.of(tensor));
        }
    });
    std::set<std::size_t> broadRules;
    for (std::size_t i = 0; i < decisions.size(); ++i) {
        const Decision& decision = decisions[i];
        if ((decision.cast || decision.scheme) && (!decision.isNamed || reasons[i].empty())) {
            broadRules.insert(decision.rule);
        }
    }
    for (std::size_t i = 0; i < decisions.size(); ++i) {
        if (!reasons[i].empty() && broadRules.contains(decisions[i].rule)) {
            decisions[i] = {.kept = std::move(reasons[i])};
        }
    }
}

} // namespace ingot
