#pragma once

#include "core/analysis/preview.h"
#include "core/convert/converter.h"

#include <unordered_map>

namespace ingot::ui {

/// The SQNR of each source tensor's conversion, in decibels; NaN where there is none, or none yet.
using WeightErrors = std::vector<double>;

/// Measures conversions of one checkpoint and remembers them, so that an edit or an undo costs only what it changes,
/// and applying what was previewed reads nothing. Safe from any thread.
class ErrorMeter {
public:
    /// Calls `report` a few times a second with all that is known so far, and once at the end.
    void measure(const Outcome& outcome, const std::function<void(const WeightErrors&)>& report);
    /// The preview of some of the outcome's converted tensors.
    Preview preview(const Outcome& outcome, std::span<const std::size_t> indexes);

private:
    std::mutex mutex_;
    std::unordered_map<std::string, double> known_;
    std::vector<std::string> lastKeys_;
    Preview lastPreview_;
};

} // namespace ingot::ui
