#include "core/targets/target.h"

namespace ingot {

void Decision::keep(std::string reason) {
    action = action == Action::Quantize && cast ? Action::Cast : Action::Copy;
    kept = std::move(reason);
}

} // namespace ingot
