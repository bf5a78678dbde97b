#include "core/targets/target.h"

namespace ingot {

void Decision::keep(std::string reason) {
    action = action == Action::Quantize && cast ? Action::Cast : Action::Copy;
    kept = std::move(reason);
}

QuantizeOptions quantizeOptions(const Decision& decision, GaugePtr gauge) {
    return {.scheme = *decision.scheme,
            .fit = decision.fit.value_or(decision.scheme->family->defaultFit),
            .gauge = std::move(gauge)};
}

} // namespace ingot
