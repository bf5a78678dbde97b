#pragma once

#include "core/model/stored_floats.h"
#include "core/quant/fit.h"
#include "core/quant/observer.h"

namespace ingot {

/// A rectangle of a tensor's values, padded with zeros to whole blocks across. Its rows count through all batches.
/// Blocks count from the band's first, or with `countsAllBlocks` from the tensor's.
class Band {
public:
    Band(const Tensor& source, const Encoding& layout, const Rect& rect, bool countsAllBlocks,
         const std::vector<float>* importance = nullptr);

    [[nodiscard]] std::size_t blockCount() const { return firstBlockOf(rect_.rows - 1) + blocksAcross_; }

    /// Shows the values to the observer too, if there is one.
    void extendRanges(Ranges& ranges, RangeObserver* observer) const;
    /// Adds each block's squared error under each candidate in turn.
    void addErrors(std::span<const kernels::Groups> candidates, const kernels::Levels& levels, std::span<float> errors);
    /// Writes the codes, a byte each, in rows that are `pitch` apart and cut off at `cols`.
    void encode(const Scales& scales, const kernels::Levels& levels, std::byte* out, std::size_t pitch,
                std::size_t cols) const;

private:
    [[nodiscard]] std::size_t firstBlockOf(std::size_t row) const;
    /// Whether the blocks follow one another through all rows, each in one piece. Otherwise they do so within a row.
    [[nodiscard]] bool isContiguous() const;
    /// The values that one scale covers, side by side.
    [[nodiscard]] std::size_t groupSize() const;
    [[nodiscard]] kernels::FloatSpan rows(std::size_t first, std::size_t count) const;
    void addRowErrors(std::span<const kernels::Groups> candidates, const kernels::Levels& levels,
                      std::span<float> errors);
    void addColumnErrors(std::span<const kernels::Groups> candidates, const kernels::Levels& levels,
                         std::span<float> errors);

    const Encoding& layout_;
    Rect rect_;
    std::size_t blocksAcross_;
    std::size_t width_;
    bool countsAllBlocks_;
    StoredFloats values_;
    /// For the search, which gives a lane to each run: a block's share of one row or, if it is one wide, of a column.
    std::optional<Scratch<float>> strips_;
    const std::vector<float>* importance_;  ///< Of each of the tensor's columns; null if all count alike.
    std::optional<Scratch<float>> weights_; ///< The importance, laid out like strips of rows.
};

} // namespace ingot
