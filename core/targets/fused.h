#pragma once

#include "core/targets/target.h"

namespace ingot {

/// Weights that must be quantized alike, or not at all.
struct SchemeGroup {
    std::string_view why;
    std::vector<std::size_t> members;

    /// Says why a tensor cannot take a scheme; empty if it can.
    using WhyKept = std::function<std::string(const Tensor&, const Scheme&)>;

    /// The member that was asked for the most bits, by the latest rule.
    [[nodiscard]] std::size_t leader(std::span<const Decision> decisions) const;
    /// Gives every member the leader's decision, or keeps them all if one must be kept.
    void quantizeTogether(const Checkpoint& source, const WhyKept& whyKept, std::span<Decision> decisions) const;
    /// The same for the way back: every quantized member becomes plain, or none does if one is kept.
    void dequantizeTogether(const Checkpoint& source, std::span<Decision> decisions) const;
};

bool isDequantized(const Tensor& tensor, const Decision& decision);

/// Marks the tensors, and those that must share a scheme with them.
std::vector<bool> withFused(const Target& target, const Checkpoint& source, std::span<const std::size_t> indexes);

} // namespace ingot
