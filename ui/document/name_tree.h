#pragma once

#include "core/model/checkpoint.h"

namespace ingot::ui {

/// Tensors grouped by the components of their names. Nodes are in natural order, each before its descendants, and
/// the first is the root. It borrows the tensors' names.
class NameTree {
public:
    static constexpr std::uint32_t none = ~std::uint32_t{0};

    struct Node {
        std::string_view path;  ///< The name up to here.
        std::string_view label; ///< The end of the path, after the parent's.
        std::uint32_t parent = none;
        std::uint32_t end = 0;       ///< One past its last descendant, and so its next sibling.
        std::uint32_t tensor = none; ///< None for a group.
        std::uint32_t part = none;   ///< Set for a stored part beneath a quantized weight.
        std::uint64_t bytes = 0;

        /// Of the label: the "7" of "7.mlp".
        [[nodiscard]] std::string_view firstComponent() const { return label.substr(0, label.find_first_of("./")); }
        [[nodiscard]] bool isGroup() const { return tensor == none; }
        [[nodiscard]] bool isPart() const { return part != none; }
        [[nodiscard]] bool isTensor() const { return !isGroup() && !isPart(); }
    };

    explicit NameTree(std::span<const Tensor> tensors);

    [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(nodes_.size()); }
    const Node& operator[](std::size_t index) const { return nodes_[index]; }
    [[nodiscard]] std::uint32_t nodeOf(std::size_t tensor) const { return nodeOfTensor_[tensor]; }
    [[nodiscard]] std::vector<std::uint32_t> childrenOf(std::uint32_t node) const;
    /// Some tensors, in the natural order of their names.
    [[nodiscard]] std::vector<std::size_t> inOrder(std::span<const std::size_t> tensors) const;

private:
    void addChildren(std::span<const Tensor> tensors, std::span<const std::uint32_t> members, std::size_t depth);
    void addTensor(const Tensor& tensor, std::uint32_t index, std::uint32_t parent);

    std::vector<Node> nodes_;
    std::vector<std::uint32_t> nodeOfTensor_;
};

} // namespace ingot::ui
