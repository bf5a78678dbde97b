#pragma once

#include <tbb/parallel_sort.h>

#include <functional>

namespace ingot {

/// Sorts by a key that no two items share, on the worker threads.
template <typename Range, typename Less, typename Key>
void parallelSort(Range& items, Less less, Key key) {
    tbb::parallel_sort(items.begin(), items.end(),
                       [&](const auto& a, const auto& b) { return less(std::invoke(key, a), std::invoke(key, b)); });
}

} // namespace ingot
