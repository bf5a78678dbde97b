#pragma once

#include "core/convert/converter.h"

namespace ingot::ui {

/// What exporting a plan would give. Made on a worker thread.
struct Forecast {
    explicit Forecast(Outcome resolved);

    Outcome outcome;
    std::optional<std::uint64_t> size; ///< Empty if the export would be refused.
    std::string refusal;
    bool isExact = false;
    std::vector<TypeTotal> totals;
    std::vector<std::string> types; ///< What each source tensor becomes.
    std::size_t converted = 0;
    std::size_t kept = 0;
    std::size_t dropped = 0;
};

using ForecastPtr = std::shared_ptr<const Forecast>;

/// The type label of what a source tensor becomes, or "dropped".
std::string typeAfter(const Outcome& outcome, std::size_t index);

} // namespace ingot::ui
