#pragma once

#include "core/convert/converter.h"

namespace ingot {

/// A conversion of the whole model, under a name that says why one would take it.
struct Choice {
    std::string_view title; ///< "Smallest", "Balanced", "Near lossless"
    Rule rule;
    bool isRecommended = false;
    std::uint64_t bytes = 0; ///< Of the export.
    double sqnrDb = 0;       ///< Estimated, from a sample of the converted weights.
};

/// The few conversions that most people want for the plan's runtime, smallest first, and one of them recommended.
/// Each takes the place of the plan's own conversions. Those that could not be exported, or save nothing, are left out.
std::vector<Choice> namedChoices(const Converter& converter, const Plan& plan);

} // namespace ingot
