#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

namespace ingot::kernels {

/// With its sign moved to the lowest bit, a float orders by magnitude as an integer, and NaN comes last.
inline std::uint32_t rankOf(float value) {
    return std::rotl(std::bit_cast<std::uint32_t>(value), 1);
}

inline float valueOfRank(std::uint32_t rank) {
    return std::bit_cast<float>(std::rotr(rank, 1));
}

/// A NaN or an Inf that stays what it was has no error.
template <typename T>
T errorOf(T before, T after) {
    const T error = after - before;
    const bool bothNan = std::isnan(before) && std::isnan(after);
    return before == after || bothNan ? 0 : error;
}

/// For rows of values, the highest rank in each column.
void rankColumns(std::span<const float> values, std::span<std::uint32_t> ranks);
/// Replaces each value of `after` by its error.
void turnIntoErrors(std::span<const float> before, std::span<float> after);

} // namespace ingot::kernels
