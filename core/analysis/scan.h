#pragma once

#include "core/analysis/statistics.h"
#include "core/model/checkpoint.h"

namespace ingot {

struct Scan {
    /// One for each tensor; empty for those that cannot be read.
    std::vector<std::optional<Summary>> summaries;
    /// NaN, Inf, tensors of all zeros, untrained tokens, identical tensors stored twice, and reads that failed.
    std::vector<Finding> findings;
};

/// Reads every value. Begins a stage of the Job.
Scan scanValues(const Checkpoint& checkpoint);

} // namespace ingot
