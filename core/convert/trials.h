#pragma once

#include "core/convert/error_meter.h"

namespace ingot {

/// One conversion, tried on some tensors.
struct Trial {
    Rule rule;                 ///< The conversion; it selects what was tried.
    std::size_t converted = 0; ///< How many of the tensors took it. The others count as they stay.
    std::uint64_t bytes = 0;   ///< Of all the tensors tried.
    double bitsPerWeight = 0;
    Difference difference; ///< Over the converted ones.
    bool isEstimate = false;
};

/// Tries every scheme of the plan's target, and the float casts, on the tensors, leaving out those that convert
/// nothing. Most bytes first. It gives `report` estimates at once, and better ones as it goes.
/// Of more than `mostMeasured` values, it ends with its best estimates.
std::vector<Trial> trySchemes(const Converter& converter, ErrorMeter& meter, const Plan& plan,
                              std::span<const std::size_t> indexes,
                              const std::function<void(std::vector<Trial>)>& report,
                              std::uint64_t mostMeasured = UINT64_MAX);

} // namespace ingot
