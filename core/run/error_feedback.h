#pragma once

#include "core/run/error_shares.h"

namespace ingot {

/// The grid that some rows of a weight are rounded to: a value is scale * level + offset, with a scale and an offset
/// for each group of columns.
struct RoundingGrid {
    std::span<const float> levels; ///< Ascending.
    std::size_t groupSize = 1;
    std::size_t firstCol = 0; ///< Of the first group.
    std::span<float> scales;  ///< Row by row, as are the offsets.
    std::span<float> offsets;
};

/// Gives the grid for a run of columns, from the values that they have when their turn comes.
using ChooseGrid = std::function<RoundingGrid(std::size_t firstCol, const Matrix& values)>;

/// Rounds a weight's columns one after another, and lets those still to come make up for each error as far as their
/// inputs go together with its own (as in GPTQ).
class ErrorFeedback {
public:
    struct Options {
        /// Runs of this many columns stay together, so that their grid can be chosen late. With 0 each column takes
        /// its turn by its own input's energy, which suits a grid that is fixed beforehand.
        std::size_t runSize = 0;
        /// Rows whose errors count this many times as much as those of the others.
        const Matrix* weighty = nullptr;
        float weight = 0;
    };

    /// From a layer's inputs, with each column divided by its factor.
    ErrorFeedback(const MatrixView& activations, std::vector<float> factors, const Options& options);

    [[nodiscard]] const std::vector<float>& factors() const { return factors_; }
    /// Restates it for other factors. The order of the columns stays.
    void setFactors(std::vector<float> factors);

    /// For each column, the mean square of the error in an output that a unit of rounding error leaves.
    [[nodiscard]] std::vector<float> costs() const;

    /// Gives the index of a level for each of the weights, and returns their rounded values. Safe from any thread.
    [[nodiscard]] Matrix round(const MatrixView& weights, const ChooseGrid& choose,
                               std::span<std::int32_t> indexes) const;

    /// What rounding errors of unit variance become in a row of weights that is not multiplied by the factors. Each
    /// column of the result is one random sample.
    [[nodiscard]] Matrix sampleErrors(std::size_t count) const;

private:
    /// Columns that make up for one another.
    struct Block {
        std::vector<std::size_t> cols; ///< The last is rounded first.
        ErrorShares shares;
    };

    [[nodiscard]] Block makeBlock(const MatrixView& activations, std::size_t first, std::size_t count,
                                  const Options& options) const;

    std::size_t runSize_;
    std::vector<Block> blocks_;
    std::vector<float> factors_;
};

} // namespace ingot
