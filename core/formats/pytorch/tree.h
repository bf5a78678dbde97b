#pragma once

#include "core/formats/pytorch/container.h"
#include "core/model/checkpoint.h"

namespace ingot::pytorch {

/// A dict, list, object or whole module with tensors somewhere in it.
struct Branch {
    std::string key;  ///< In its parent.
    std::string path; ///< The keys from the root on, with dots between them.
    bool isOptimizer = false;
    std::vector<std::size_t> tensors; ///< Those right in it. A module has all of its `state_dict()`.
    std::vector<Branch> branches;
};

/// A file's objects as tensors and metadata, each named by its path.
struct Tree {
    std::vector<Tensor> tensors;
    Metadata metadata;
    std::vector<Finding> findings;
    Branch root;
    /// Tensors that modules hold outside their `state_dict()`.
    std::set<std::string, std::less<>> attributes;
};

/// Throws Error past the limits.
Tree walk(const Container& container);

} // namespace ingot::pytorch
