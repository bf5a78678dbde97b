#pragma once

#include "core/run/matrix.h"
#include "tests/support/fixtures.h"

#include <algorithm>

namespace ingot::test {

/// Seeded values of unit variance.
inline Matrix randomMatrix(std::size_t rows, std::size_t cols, unsigned seed) {
    Matrix matrix(rows, cols);
    std::ranges::copy(randomValues(rows * cols, seed, 1), matrix.data);
    return matrix;
}

} // namespace ingot::test
