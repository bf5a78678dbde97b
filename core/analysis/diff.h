#pragma once

#include "core/analysis/compare.h"
#include "core/model/checkpoint.h"

namespace ingot {

/// How the tensors of two checkpoints correspond, from headers alone. Numbers are indexes of tensors.
struct Matching {
    struct Pair {
        std::size_t a = 0;
        std::size_t b = 0;
    };
    struct MetadataChange {
        std::string key;
        std::optional<std::string> a;
        std::optional<std::string> b;
    };

    /// The prefixes that were taken off names to match them, such as "model." on one side.
    std::string prefixA;
    std::string prefixB;
    std::vector<Pair> pairs; ///< Of one shape.
    std::vector<Pair> reshaped;
    std::vector<std::size_t> onlyInA;
    std::vector<std::size_t> onlyInB;
    std::vector<MetadataChange> metadata;
};

Matching matchTensors(const Checkpoint& a, const Checkpoint& b);

/// The difference of each of the matching's pairs. Begins a stage of the Job.
std::vector<Difference> comparePairs(const Checkpoint& a, const Checkpoint& b, const Matching& matching);

/// ‖b − a‖ / ‖a‖, over the values that are finite in both: 0 if they are the same, +Inf if only `a` is all zeros.
double relativeChangeOf(const Difference& difference);
/// Of the angle between those values; NaN if either side is all zeros.
double cosineOf(const Difference& difference);
/// How many values of a pair differ by a NaN or an Inf.
std::uint64_t nonFiniteIn(const Tensor& a, const Tensor& b, const Difference& difference);

} // namespace ingot
