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
    std::vector<std::string> types;   ///< What each source tensor becomes.
    std::vector<std::uint64_t> sizes; ///< With what passes made of it.
    std::size_t converted = 0;
    std::size_t kept = 0;
    std::size_t dropped = 0;
};

using ForecastPtr = std::shared_ptr<const Forecast>;

/// The type label of what a source tensor becomes, or "dropped".
std::string typeAfter(const Outcome& outcome, std::size_t index);

/// Why a conversion that turned `base` into `plan` does nothing to its tensors, of which none means all; else empty.
std::string whyIdle(const Converter& converter, const Plan& base, const Plan& plan, const Rule& rule,
                    std::span<const std::size_t> tensors);

/// Some of the original's tensors, which are ascending, and then those that passes made of them.
std::vector<std::size_t> withOffspring(const Checkpoint& original, const Checkpoint& prepared,
                                       std::span<const std::size_t> tensors);

} // namespace ingot::ui
