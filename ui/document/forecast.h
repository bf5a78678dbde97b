#pragma once

#include "core/convert/converter.h"

#include <unordered_map>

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

/// Why a tensor is kept, and whatever else its decision says; empty if there is nothing to say.
std::string remarkOn(const Decision& decision);

/// The SQNR of each source tensor's conversion, in decibels; NaN where there is none, or none yet.
using WeightErrors = std::vector<double>;

/// Measures plans, and remembers each tensor's conversions so that an edit or an undo costs only what it changes.
class ErrorMeter {
public:
    /// Calls `report` a few times a second with all that is known so far, and once at the end.
    void measure(const Outcome& outcome, const std::function<void(const WeightErrors&)>& report);

private:
    double sqnrOf(const Outcome& outcome, std::size_t index);

    std::mutex mutex_;
    std::unordered_map<std::string, double> known_;
};

} // namespace ingot::ui
