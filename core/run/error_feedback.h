#pragma once

#include "core/run/matrix.h"

namespace ingot {

/// The grid that some rows of a weight are rounded to: a value is scale * level + offset, with a scale and an offset
/// for each group of columns.
struct RoundingGrid {
    std::span<const float> levels; ///< Ascending.
    std::size_t groupSize = 1;
    std::span<float> scales; ///< Row by row, as are the offsets.
    std::span<float> offsets;
};

/// Rounds a weight's columns one after another, and lets those still to come make up for each error as far as their
/// inputs go together with its own (as in GPTQ).
class ErrorFeedback {
public:
    /// From a layer's inputs, with each column divided by its factor.
    ErrorFeedback(const MatrixView& activations, std::vector<float> factors);

    [[nodiscard]] const std::vector<float>& factors() const { return factors_; }
    /// Restates it for other factors. The order of the columns stays.
    void setFactors(std::vector<float> factors);

    /// For each column, the mean square of the error in an output that a unit of rounding error leaves.
    [[nodiscard]] const std::vector<float>& costs() const { return costs_; }

    /// Gives the index of a level for each of the weights. Safe from any thread.
    void round(const MatrixView& weights, const RoundingGrid& grid, std::span<std::uint8_t> indexes) const;

private:
    /// Columns that make up for one another.
    struct Block {
        std::vector<std::size_t> cols; ///< The last is rounded first.
        Matrix shares;                 ///< Above its diagonal: how much of each later column's error a column takes on.
    };

    Block makeBlock(const MatrixView& activations, std::size_t first, std::size_t count);

    std::vector<Block> blocks_;
    std::vector<float> factors_;
    std::vector<float> costs_;
};

} // namespace ingot
