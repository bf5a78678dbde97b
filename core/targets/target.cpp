#include "core/targets/target.h"

namespace ingot {

std::string Decision::remark() const {
    if (kept.empty()) {
        return note;
    }
    const char* verb = action == Action::Cast && scheme ? "not quantized: " : "kept: ";
    return verb + kept + (note.empty() ? "" : "; " + note);
}

void Decision::keep(std::string reason) {
    action = action == Action::Quantize && cast ? Action::Cast : Action::Copy;
    kept = std::move(reason);
}

} // namespace ingot
