#pragma once

#include "core/io/scratch.h"
#include "core/model/tensor.h"
#include "core/quant/fit.h"
#include "core/quant/gauge.h"

namespace ingot {

/// Some rows of a tensor's values, as an Encoding will store them: turned if it is transposed, and padded with
/// zeros to whole blocks. Rows count through all batches. Blocks count from the band's first, or with
/// `countsAllBlocks` from the tensor's.
class Band {
public:
    Band(const Tensor& source, const Encoding& layout, std::size_t index, bool countsAllBlocks, Gauge* gauge);

    [[nodiscard]] std::size_t blockCount() const { return firstBlockOf(rows_ - 1) + layout_.scaleCols(); }

    void extendRanges(Ranges& ranges) const;
    /// Adds each block's squared error under each candidate in turn.
    void addErrors(std::span<const Scales> candidates, const kernels::Levels& levels, std::span<float> errors);
    /// Writes the codes. The values are used up.
    void encode(const Scales& scales, const kernels::Levels& levels, std::span<std::byte> out);

private:
    void load(const Tensor& source);
    [[nodiscard]] std::size_t firstBlockOf(std::size_t row) const;
    /// Calls visit(values, firstBlock) for stretches of rows whose blocks are numbered straight through.
    template <typename Visit>
    void forEachStretch(const Visit& visit) const;
    void addRunErrors(const Scales& candidate, const kernels::Levels& levels, std::span<float> errors) const;

    const Encoding& layout_;
    std::uint64_t firstRow_;
    std::size_t rows_;
    std::size_t width_;
    bool countsAllBlocks_;
    Scratch<float> values_;
    /// For the search: each run (a block's share of one row) as a column, in strips of runs.
    std::optional<Scratch<float>> runs_;
};

} // namespace ingot
