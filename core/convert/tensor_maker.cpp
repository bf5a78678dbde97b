#include "core/convert/tensor_maker.h"

#include "core/quant/cast.h"
#include "core/run/tune.h"

namespace ingot {

TensorMaker::TensorMaker(const Conversion& conversion)
    : conversion_(conversion), request_{*conversion.source, conversion.plan.options},
      quantize_(conversion.target().quantizer(request_, conversion.decisions)) {}

Tensor TensorMaker::make(std::size_t index, const RangeObserverPtr& observer) const {
    const Tensor& tensor = conversion_.source->tensors[index];
    const Decision& decision = conversion_.decisions[index];
    if (decision.action == Decision::Action::Cast) {
        return castTensor(tensor, *decision.cast, decision.clamp, observer);
    }
    if (decision.action != Decision::Action::Quantize) {
        return tensor;
    }
    if (conversion_.tuned && conversion_.tuned->weights.contains(index)) {
        return conversion_.tuned->weights.at(index);
    }
    // Until the model has been run, the ordinary search stands in, which gives the same sizes.
    const Fit fit = isTuned(decision) ? Fit::Search : decision.fit.value_or(decision.scheme->family->defaultFit);
    return quantize_(tensor, decision, {.scheme = *decision.scheme, .fit = fit, .observer = observer});
}

} // namespace ingot
