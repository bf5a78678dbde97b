#include "core/blocks/importance.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingot::blocks {

std::vector<float> guessImportance(std::span<const float> rows, std::size_t cols) {
    // Fewer rows would tell more of chance than of the columns.
    constexpr std::size_t leastRows = 64;
    constexpr float greatest = 100;
    std::vector<float> importance(cols, 1);
    if (cols == 0 || rows.size() < leastRows * cols) {
        return importance;
    }
    std::vector<float> sums(cols);
    for (std::size_t first = 0; first < rows.size(); first += cols) {
        std::ranges::transform(sums, rows.subspan(first, cols), sums.begin(),
                               [](float sum, float value) { return sum + std::abs(value); });
    }
    std::ranges::replace_if(sums, [](float sum) { return !std::isfinite(sum); }, std::numeric_limits<float>::max());
    std::vector<float> sorted = sums;
    const auto median = sorted.begin() + std::ssize(sorted) / 2;
    std::ranges::nth_element(sorted, median);
    for (std::size_t i = 0; i < cols; ++i) {
        if (sums[i] < *median) {
            // The fourth power did best against measured inputs.
            const float ratio = *median / std::max(sums[i], std::numeric_limits<float>::min());
            importance[i] = std::clamp(ratio * ratio * ratio * ratio, 1.0F, greatest);
        }
    }
    return importance;
}

} // namespace ingot::blocks
