#pragma once

#include "core/convert/converter.h"

namespace ingot::ui {

/// What exporting a plan would give. Made on a worker thread.
struct Forecast {
    /// In place of a type, for a tensor that the export lacks, and for one that it holds as a part of another.
    static constexpr std::string_view droppedType = "dropped";
    static constexpr std::string_view fusedType = "fused";

    explicit Forecast(Conversion decided);

    Conversion conversion;
    std::optional<std::uint64_t> size; ///< Empty if the export would be refused.
    std::string refusal;
    bool isExact = false;   ///< Whether every decision is final.
    bool isLaidOut = false; ///< As in ExportSize.
    std::vector<TypeTotal> totals;
    std::vector<std::string> types;   ///< What each source tensor becomes.
    std::vector<std::uint64_t> sizes; ///< What passes made of a tensor counts with it.
    std::size_t converted = 0;
    std::size_t dropped = 0;
};

using ForecastPtr = std::shared_ptr<const Forecast>;

} // namespace ingot::ui
