#pragma once

#include "core/convert/converter.h"

// Small pieces of a conversion, from which its errors can be judged at once, whatever the size of the model.

namespace ingot {

/// Some rows of a tensor, and those rows as the conversion would store them if they were all of it.
struct Sample {
    Tensor before;
    Tensor after;
};

/// About how many values a sample has.
inline constexpr std::uint64_t sampleSize = 4096;

/// At most `count` of these tensors, in their order, spread evenly over their values.
std::vector<std::size_t> spreadOver(const Conversion& conversion, std::span<const std::size_t> indexes,
                                    std::size_t count);

/// One for each of these changed tensors.
std::vector<Sample> samplesOf(const Conversion& conversion, std::span<const std::size_t> indexes);

} // namespace ingot
