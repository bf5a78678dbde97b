#pragma once

#include "core/family/adapter_names.h"
#include "core/model/checkpoint.h"

#include <map>

namespace ingot {

/// Rows of one of the model's tensors, and the rows of an adapter's layer that belong to them.
struct RowRange {
    std::size_t tensor = 0;
    std::uint64_t row = 0;
    std::uint64_t adapterRow = 0;
    std::uint64_t rows = 0;
};

/// Finds what an adapter's names stand for in a model, as the model is when this is made.
class LayerFinder {
public:
    explicit LayerFinder(const Checkpoint& model);

    [[nodiscard]] std::optional<std::size_t> findTensor(std::string_view name) const;
    /// The rows of a module's weight: usually all of one tensor. Empty if the model has no such layer.
    [[nodiscard]] std::vector<RowRange> findLayer(std::string_view module) const;

private:
    [[nodiscard]] RowRange whole(std::size_t tensor) const;
    [[nodiscard]] std::optional<std::size_t> at(int part, const std::string& path) const;
    [[nodiscard]] std::vector<RowRange> findImageLayer(const family::ImageLayer& layer) const;
    [[nodiscard]] std::vector<RowRange> findSplit(const family::ImageLayer& layer,
                                                  const family::SplitLayer& split) const;

    const Checkpoint& model_;
    std::string modelType_;
    std::map<std::string, std::size_t, std::less<>> byName_;
    std::map<family::ImageLayer, std::optional<std::size_t>> byImageLayer_; ///< Nothing where two have the same path.
    int resnetsPerLevel_ = 0;
};

} // namespace ingot
