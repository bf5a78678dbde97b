#include "core/targets/fused.h"

#include <algorithm>

namespace ingot {

std::vector<bool> withFused(const Target& target, const Checkpoint& source, std::span<const std::size_t> indexes) {
    std::vector<bool> marks(source.tensors.size());
    const auto mark = [&](std::size_t i) { marks[i] = true; };
    std::ranges::for_each(indexes, mark);
    if (!indexes.empty() && indexes.size() < marks.size()) {
        for (const auto& group : target.fusedGroups(source)) {
            if (std::ranges::any_of(group, [&](std::size_t i) { return marks[i]; })) {
                std::ranges::for_each(group, mark);
            }
        }
    }
    return marks;
}

} // namespace ingot
