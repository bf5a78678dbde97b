#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot {

/// Counts of finite values, fine enough to draw a histogram of any range without reading the tensor again.
class Distribution {
public:
    /// `count` values between low and high, both included. For a single exact value the two are equal.
    struct Bucket {
        double low = 0;
        double high = 0;
        std::uint64_t count = 0;
    };

    Distribution() = default;
    /// The buckets are ascending, disjoint and not empty.
    explicit Distribution(std::vector<Bucket> buckets) : buckets_(std::move(buckets)) {}

    [[nodiscard]] std::span<const Bucket> buckets() const { return buckets_; }
    [[nodiscard]] bool empty() const { return buckets_.empty(); }
    [[nodiscard]] double low() const { return empty() ? 0 : buckets_.front().low; }
    [[nodiscard]] double high() const { return empty() ? 0 : buckets_.back().high; }

    /// Counts in `bins` equal bins from low to high. A bucket that spans bins is shared among them.
    [[nodiscard]] std::vector<double> histogram(double low, double high, std::size_t bins) const;
    /// A value with about this fraction of the values below it: for choosing a range to show.
    [[nodiscard]] double near(double fraction) const;

private:
    std::vector<Bucket> buckets_;
};

} // namespace ingot
