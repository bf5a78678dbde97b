#include "core/model/name_index.h"

#include "core/io/parallel_sort.h"
#include "core/io/text.h"

#include <algorithm>
#include <bit>

namespace ingot {

NameIndex::NameIndex(std::span<const Tensor> tensors)
    : tensors_(tensors), slots_(std::bit_ceil(tensors.size() * 4 + 1)) {
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        std::uint32_t& slot = slots_[slotOf(tensors[index].name)];
        if (slot != 0) {
            hidden_.push_back(slot - 1);
        }
        slot = static_cast<std::uint32_t>(index + 1);
    }
}

std::size_t NameIndex::slotOf(std::string_view name) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t slot = std::hash<std::string_view>()(name) & mask;
    while (slots_[slot] != 0 && tensors_[slots_[slot] - 1].name != name) {
        slot = (slot + 1) & mask;
    }
    return slot;
}

std::optional<std::size_t> NameIndex::find(std::string_view name) const {
    const std::uint32_t slot = slots_[slotOf(name)];
    return slot == 0 ? std::nullopt : std::optional<std::size_t>(slot - 1);
}

std::vector<const Tensor*> inNaturalOrder(std::span<const Tensor> tensors) {
    std::vector<const Tensor*> ordered(tensors.size());
    std::ranges::transform(tensors, ordered.begin(), [](const Tensor& tensor) { return &tensor; });
    parallelSort(ordered, naturalLess, &Tensor::name);
    return ordered;
}

void removeMarked(std::vector<Tensor>& tensors, const std::vector<bool>& marked) {
    std::erase_if(tensors, [&, first = tensors.data()](const Tensor& tensor) {
        return marked[static_cast<std::size_t>(&tensor - first)];
    });
}

} // namespace ingot
