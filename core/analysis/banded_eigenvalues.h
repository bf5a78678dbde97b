#pragma once

#include <cstddef>
#include <vector>

namespace ingot {

/// A symmetric matrix that is zero further than `bandwidth` from its diagonal.
class BandedMatrix {
public:
    BandedMatrix(std::size_t size, std::size_t bandwidth);

    /// For `row <= col`, within the band.
    double& at(std::size_t row, std::size_t col) { return values_[row * (bandwidth_ + 2) + col - row]; }
    /// Largest first.
    std::vector<double> largestEigenvalues(std::size_t count) &&;

private:
    void rotate(std::size_t row, std::size_t col);
    void makeTridiagonal();
    std::size_t countAbove(double value);

    std::size_t size_;
    std::size_t bandwidth_;
    std::vector<double> values_; ///< Each row from the diagonal on, with room for one value outside the band.
};

} // namespace ingot
