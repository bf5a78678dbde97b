#pragma once

#include "core/analysis/identity.h"
#include "ui/document/name_tree.h"

namespace ingot {
class Target;
}

namespace ingot::ui {

/// A checkpoint with what the views need of it in arrays, made on the thread that opens it.
struct Catalog {
    explicit Catalog(CheckpointPtr opened);

    /// The tensors under the names that the window shows, which for some in ONNX are their nodes' paths.
    [[nodiscard]] std::span<const Tensor> listed() const { return renamed.empty() ? checkpoint->tensors : renamed; }
    [[nodiscard]] const std::string& nameOf(std::size_t tensor) const { return listed()[tensor].name; }

    CheckpointPtr checkpoint;
    std::vector<Tensor> renamed; ///< Empty if every tensor goes by its own name.
    NameTree tree;
    std::vector<TypeTotal> totals;
    Identity identity;
    std::vector<std::string> weightChoices;
    std::vector<const Target*> targets; ///< The runtimes that can be given the model.
    const Target* usualTarget;
    std::uint64_t storedSize = 0;      ///< Of the tensors.
    std::uint64_t fileSize = 0;        ///< With headers and without compression, like the size of an export.
    std::vector<std::uint64_t> counts; ///< One for each tensor, as in the next two.
    std::vector<std::string> types;
    std::vector<std::string> lowerCaseNames; ///< To search in: the name shown, and any other.
};

using CatalogPtr = std::shared_ptr<const Catalog>;

} // namespace ingot::ui
