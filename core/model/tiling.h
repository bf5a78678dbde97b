#pragma once

#include "core/io/job.h"
#include "core/model/tensor.h"

#include <algorithm>

namespace ingot {

/// Cuts a tensor's elements, in row-major order, into tiles that stay in a core's cache, and deals those out in runs,
/// each for one thread. The cuts depend on nothing but the tensor, so sums merged in their order are the same for any
/// number of threads.
class Tiling {
public:
    explicit Tiling(const Tensor& tensor) : Tiling(tensor, tensor) {}
    /// For walking two tensors of one shape together.
    Tiling(const Tensor& a, const Tensor& b);

    /// In elements.
    [[nodiscard]] std::uint64_t tileSize() const { return tileSize_; }
    [[nodiscard]] std::uint64_t runSize() const { return runSize_; }
    [[nodiscard]] std::size_t runCount() const { return divideUp(count_, runSize_); }

    /// Calls visit(first, count) for each tile of a run.
    template <typename Visit>
    void forEachTile(std::size_t run, const Visit& visit) const {
        const std::uint64_t end = std::min(count_, (run + 1) * runSize_);
        for (std::uint64_t first = run * runSize_; first < end; first += tileSize_) {
            Job::current().throwIfCancelled();
            visit(first, std::min(tileSize_, end - first));
        }
    }

private:
    std::uint64_t count_;
    std::uint64_t tileSize_;
    std::uint64_t runSize_;
};

} // namespace ingot
