#include "ui/document/forecast.h"

#include "core/io/error.h"

namespace ingot::ui {

Forecast::Forecast(Outcome resolved)
    : outcome(std::move(resolved)), isExact(outcome.isChecked()), totals(totalsByType(*outcome.result)),
      converted(outcome.convertedCount()) {
    for (std::size_t i = 0; i < outcome.after.size(); ++i) {
        types.push_back(typeAfter(outcome, i));
        dropped += outcome.after[i] ? 0 : 1;
        kept += outcome.decisions[i].kept.empty() ? 0 : 1;
    }
    try {
        size = outcome.layOut({}).modelSize();
    } catch (const Error& error) {
        refusal = error.what();
    }
}

std::string typeAfter(const Outcome& outcome, std::size_t index) {
    return outcome.after[index] ? outcome.after[index]->typeLabel() : "dropped";
}

} // namespace ingot::ui
