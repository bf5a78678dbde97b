#include "core/convert/evaluate.h"

namespace ingot {

OutputComparison evaluate(const Converter& converter, const Outcome& outcome, std::string_view text) {
    // The decoder finds tensors by the names that they had before any rename.
    const auto after = std::make_shared<Checkpoint>(*outcome.result);
    for (Tensor& tensor : after->tensors) {
        tensor.name = outcome.source->tensors[tensor.id].name;
    }
    return compareOutputs(converter.prepared(outcome.plan), after, text);
}

} // namespace ingot
