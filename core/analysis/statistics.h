#pragma once

#include "core/analysis/distribution.h"
#include "core/model/tensor.h"

#include <array>
#include <limits>

namespace ingot {

/// Exact statistics. The last four are over finite values, and NaN if there are none.
struct Summary {
    std::uint64_t count = 0;
    std::uint64_t zeros = 0;
    std::uint64_t nan = 0;
    std::uint64_t inf = 0;
    double min = std::numeric_limits<double>::quiet_NaN();
    double max = std::numeric_limits<double>::quiet_NaN();
    double mean = std::numeric_limits<double>::quiet_NaN();
    double std = std::numeric_limits<double>::quiet_NaN(); ///< Of the population.

    [[nodiscard]] std::uint64_t finite() const { return count - nan - inf; }
};

inline constexpr std::array quantileLevels{0.001, 0.01, 0.25, 0.5, 0.75, 0.99, 0.999};

struct Statistics {
    Summary summary;
    /// Exact, at quantileLevels: the finite value of rank floor(level * (n - 1)). NaN if there is none.
    std::array<double, quantileLevels.size()> quantiles{};
    Distribution distribution;
};

/// One pass over a readable tensor.
Summary summarize(const Tensor& tensor);
/// One pass for types of at most 16 bits; up to three for 32 bits, and five for 64.
Statistics describe(const Tensor& tensor);

} // namespace ingot
