#pragma once

#include "ui/document/document.h"

namespace ingot::ui {

/// Whether the plan asks to be tuned, and that has not ended. The document's planTask() does it.
inline bool awaitsTuning(const Document& document) {
    return asksToTune(document.plan()) && document.planProblem().isEmpty() &&
           !(document.forecast() && document.forecast()->isExact);
}

} // namespace ingot::ui
