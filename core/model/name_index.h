#pragma once

#include "core/model/tensor.h"

namespace ingot {

/// Finds tensors by name. One flat table: a node-based map would double the time to open 100,000 tensors.
class NameIndex {
public:
    /// The tensors must outlive the index, with their names unchanged.
    explicit NameIndex(std::span<const Tensor> tensors);

    /// The last tensor of this name.
    [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
    /// The tensors that a later one of the same name hides.
    [[nodiscard]] const std::vector<std::size_t>& hidden() const { return hidden_; }

private:
    [[nodiscard]] std::size_t slotOf(std::string_view name) const;

    std::span<const Tensor> tensors_;
    std::vector<std::uint32_t> slots_; ///< A tensor's index plus one, or zero.
    std::vector<std::size_t> hidden_;
};

/// Sorted by name, with numbers in order of their value.
std::vector<const Tensor*> inNaturalOrder(std::span<const Tensor> tensors);

/// Removes the marked tensors, keeping the order.
void removeMarked(std::vector<Tensor>& tensors, const std::vector<bool>& marked);

} // namespace ingot
