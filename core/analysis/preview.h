#pragma once

#include "core/analysis/compare.h"
#include "core/analysis/distribution.h"

namespace ingot {

struct TensorPair {
    const Tensor* before = nullptr;
    const Tensor* after = nullptr;
};

struct Preview {
    Difference total;
    std::vector<Difference> each; ///< One for each pair.
    Distribution before;
    Distribution after;
    Distribution error; ///< Of after - before.
};

/// One pass over pairs of readable tensors, for their errors and pooled histograms. Begins a stage of the Job.
Preview preview(std::span<const TensorPair> pairs);

} // namespace ingot
