#include "core/analysis/banded_eigenvalues.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingot {

BandedMatrix::BandedMatrix(std::size_t size, std::size_t bandwidth)
    : size_(size), bandwidth_(bandwidth), values_(size * (bandwidth + 2)) {}

/// A Givens rotation of `col` and the one before it, which zeroes their value in `row`.
void BandedMatrix::rotate(std::size_t row, std::size_t col) {
    const std::size_t left = col - 1;
    const double length = std::hypot(at(row, left), at(row, col));
    if (length == 0) {
        return;
    }
    const double cosine = at(row, left) / length;
    const double sine = at(row, col) / length;
    const auto turn = [=](double& a, double& b) {
        const double first = cosine * a + sine * b;
        b = cosine * b - sine * a;
        a = first;
    };
    for (std::size_t above = row; above < left; ++above) {
        turn(at(above, left), at(above, col));
    }
    double mirrored = at(left, col);
    turn(at(left, left), at(left, col));
    turn(mirrored, at(col, col));
    turn(at(left, left), mirrored);
    turn(at(left, col), at(col, col));
    for (std::size_t later = col + 1; later < std::min(size_, col + bandwidth_ + 1); ++later) {
        turn(at(left, later), at(left + 1, later));
    }
}

/// Each rotation leaves one value just outside the band, which further ones chase off the end.
void BandedMatrix::makeTridiagonal() {
    for (std::size_t first = 0; first + 2 < size_; ++first) {
        for (std::size_t last = std::min(size_ - 1, first + bandwidth_); last > first + 1; --last) {
            for (std::size_t row = first, col = last; col < size_; row = col - 1, col += bandwidth_) {
                rotate(row, col);
            }
        }
    }
}

/// By Sturm's sequence, once it is tridiagonal.
std::size_t BandedMatrix::countAbove(double value) {
    std::size_t count = 0;
    double pivot = 1;
    for (std::size_t i = 0; i < size_; ++i) {
        const double link = i == 0 ? 0 : at(i - 1, i);
        pivot = at(i, i) - value - link * link / pivot;
        pivot = pivot == 0 ? -std::numeric_limits<double>::min() : pivot;
        count += pivot > 0 ? 1 : 0;
    }
    return count;
}

std::vector<double> BandedMatrix::largestEigenvalues(std::size_t count) && {
    constexpr int halvings = 48;
    makeTridiagonal();
    double bound = 0;
    for (const double value : values_) {
        bound = std::max(bound, 3 * std::abs(value));
    }
    std::vector<double> largest;
    while (largest.size() < std::min(count, size_)) {
        double low = -bound;
        double high = bound;
        for (int step = 0; step < halvings; ++step) {
            const double middle = (low + high) / 2;
            (countAbove(middle) > largest.size() ? low : high) = middle;
        }
        largest.push_back((low + high) / 2);
    }
    return largest;
}

} // namespace ingot
