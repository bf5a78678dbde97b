#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ingot::blocks {

/// Guesses each column's importance from some rows of a weight matrix, for when none has been measured.
///
/// A few of a trained layer's inputs are far greater than the rest, and make most of its error. Training answers them
/// with small weights. So a column counts the more, the further its weights fall below those of the typical one.
std::vector<float> guessImportance(std::span<const float> rows, std::size_t cols);

} // namespace ingot::blocks
