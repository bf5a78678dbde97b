#pragma once

#include "ui/document/forecast.h"
#include "ui/document/name_tree.h"

namespace ingot::ui {

/// A forecast, seen from the tensors being previewed. Made on a worker thread.
struct Effect {
    /// `withoutDraft` tells which other tensors a draft takes along; it may be null.
    Effect(ForecastPtr whole, const std::vector<std::size_t>& selected, const Conversion* withoutDraft,
           const NameTree& tree);

    /// What becomes of a tensor, and whatever else there is to say of it.
    [[nodiscard]] std::string fateOf(std::size_t index) const;

    ForecastPtr forecast;
    std::vector<std::size_t> listed;  ///< The changed ones first.
    std::vector<std::size_t> changed; ///< Ascending.
    std::uint64_t values = 0;         ///< Of those.
    std::size_t converted = 0;
    std::size_t kept = 0;
    std::size_t along = 0; ///< Not selected, but the runtime needs them converted with those that are.
    std::uint64_t bytesBefore = 0;
    std::uint64_t bytesAfter = 0;
    std::string reasons;
    std::string refusal;
    std::string standIn; ///< Says that the ordinary search stands in for tuning, if it does.
};

} // namespace ingot::ui
