#pragma once

#include "core/run/matrix.h"

namespace ingot {

/// How values that are rounded one after another best make up for one another's errors, where errors e cost e'Ce.
/// The last is rounded first. Each value is a row of numbers, which do not affect one another.
class ErrorShares {
public:
    /// From the upper half of C, to whose diagonal at least `damping` was added.
    ErrorShares(Matrix curvature, float damping);

    [[nodiscard]] std::size_t size() const { return costs_.size(); }
    /// What a unit of error in a value costs, once those before `firstRounded` have made up for it.
    [[nodiscard]] float cost(std::size_t at, std::size_t firstRounded) const;
    /// Restates it for values that are divided by these.
    void shrink(std::span<const float> divisors);

    /// Adds to the targets of the values from `first` on what they take of the errors of all that come after them.
    void addLater(const MatrixView& targets, std::size_t first, const MatrixView& errors) const;
    /// Completes each of those targets in turn, and has settle(at, target) fill that value's row of the errors.
    void feed(const MatrixView& targets, std::size_t first, const MatrixView& errors,
              const std::function<void(std::size_t, std::span<const float>)>& settle) const;

private:
    Matrix shares_; ///< Above its diagonal: how much of each later value's error a value takes on.
    std::vector<float> costs_;
};

} // namespace ingot
