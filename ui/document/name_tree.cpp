#include "ui/document/name_tree.h"

#include "core/io/text.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace ingot::ui {
namespace {

constexpr std::size_t deepest = 32;

bool isSeparator(char letter) {
    return letter == '.' || letter == '/';
}

/// The name up to and with its first separator after `start`, or all of it.
std::string_view nextPrefix(std::string_view name, std::size_t start) {
    const auto* separator = std::find_if(name.begin() + std::min(start + 1, name.size()), name.end(), isSeparator);
    return {name.begin(), separator == name.end() ? separator : separator + 1};
}

/// The leading whole components that two names have in common.
std::string_view sharedPrefix(std::string_view a, std::string_view b) {
    std::string_view prefix(a.begin(), std::ranges::mismatch(a, b).in1);
    while (!prefix.empty() && !isSeparator(prefix.back())) {
        prefix.remove_suffix(1);
    }
    return prefix;
}

} // namespace

NameTree::NameTree(std::span<const Tensor> tensors) : nodes_(1), nodeOfTensor_(tensors.size()) {
    std::vector<std::uint32_t> all(tensors.size());
    std::iota(all.begin(), all.end(), 0);
    nodes_.reserve(tensors.size() * 3 / 2);
    addChildren(tensors, all, 0);
}

/// Fills in the newest node, a group whose path all of `members` start with.
void NameTree::addChildren(std::span<const Tensor> tensors, std::span<const std::uint32_t> members, std::size_t depth) {
    const std::uint32_t parent = size() - 1;
    const std::size_t start = nodes_[parent].path.size();

    struct Branch {
        std::string_view component;
        std::vector<std::uint32_t> members;
    };
    std::vector<Branch> branches;
    std::unordered_map<std::string_view, std::size_t> branchOf;
    for (const std::uint32_t member : members) {
        const std::string_view name = tensors[member].name;
        const std::string_view component = (depth < deepest ? nextPrefix(name, start) : name).substr(start);
        const auto [found, isNew] = branchOf.try_emplace(component, branches.size());
        if (isNew) {
            branches.push_back({component});
        }
        branches[found->second].members.push_back(member);
    }
    std::ranges::sort(branches, naturalLess, &Branch::component);

    for (const Branch& branch : branches) {
        const std::uint32_t child = size();
        const std::uint32_t first = branch.members.front();
        if (branch.members.size() == 1) {
            addTensor(tensors[first], first, parent);
        } else {
            // A run of groups with one child each makes one row.
            std::string_view path = tensors[first].name;
            for (const std::uint32_t member : branch.members) {
                path = sharedPrefix(path, tensors[member].name);
            }
            nodes_.push_back({.path = path, .label = path.substr(start, path.size() - start - 1), .parent = parent});
            addChildren(tensors, branch.members, depth + 1);
        }
        nodes_[parent].bytes += nodes_[child].bytes;
    }
    nodes_[parent].end = size();
}

void NameTree::addTensor(const Tensor& tensor, std::uint32_t index, std::uint32_t parent) {
    const std::uint32_t node = size();
    const std::string_view name = tensor.name;
    nodeOfTensor_[index] = node;
    nodes_.push_back({name, name.substr(nodes_[parent].path.size()), parent, 0, index, none, tensor.storedSize()});
    if (tensor.quantized) {
        std::uint32_t number = 0;
        for (const Tensor& part : tensor.parts()) {
            const std::string_view label = std::string_view(part.name).substr(sharedPrefix(part.name, name).size());
            nodes_.push_back({part.name, label, node, size() + 1, index, number++, part.storedSize()});
        }
    }
    nodes_[node].end = size();
}

std::vector<std::size_t> NameTree::inOrder(std::span<const std::size_t> tensors) const {
    std::vector<std::size_t> ordered(tensors.begin(), tensors.end());
    std::ranges::sort(ordered, {}, [this](std::size_t tensor) { return nodeOf(tensor); });
    return ordered;
}

std::vector<std::uint32_t> NameTree::childrenOf(std::uint32_t node) const {
    std::vector<std::uint32_t> children;
    for (std::uint32_t child = node + 1; child < nodes_[node].end; child = nodes_[child].end) {
        children.push_back(child);
    }
    return children;
}

} // namespace ingot::ui
