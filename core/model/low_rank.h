#pragma once

#include "core/io/block_cache.h"
#include "core/model/tensor.h"

namespace ingot {

/// scale · B · A, or its transpose, made a few rows at a time. Safe from any thread.
class LowRank {
public:
    /// Each thread holds one factor as f32, so neither may have more values than this.
    static constexpr std::uint64_t largestFactor = std::uint64_t{1} << 24;

    /// `down` is A, [rank, in, ...], and `up` is B, [out, rank, 1...]. Both are readable and not empty.
    LowRank(Tensor down, Tensor up, float scale, bool isTransposed);

    [[nodiscard]] std::uint64_t rows() const { return (isTransposed_ ? down_ : up_).count() / rank_; }
    [[nodiscard]] std::uint64_t cols() const { return (isTransposed_ ? up_ : down_).count() / rank_; }

    /// Adds whole rows, from `firstRow` on. Throws Error if a factor holds NaN or Inf.
    void addTo(std::uint64_t firstRow, std::span<float> out) const;

private:
    void readLeft(std::uint64_t firstRow, std::span<float> out) const;
    void readRight(std::span<float> strips) const;

    Tensor down_;
    Tensor up_;
    std::uint64_t rank_;
    float scale_;
    bool isTransposed_;
    BlockCache cache_;
};

} // namespace ingot
