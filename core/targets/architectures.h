#pragma once

#include <string_view>

/// Where transformers departs from "a matrix in a numbered block is a Linear layer of the same name", by the
/// `model_type` in config.json. tests/models/architectures.py checks these against the library.
namespace ingot::architectures {

/// Its projections are Conv1D layers.
bool usesConv1d(std::string_view modelType);
/// Loading splits, joins or shares its layers, or they are not Linear, so their scales would go astray.
bool rebuildsLayers(std::string_view modelType);
/// Loading renames the layers in its blocks, so a config cannot single one out.
bool renamesLayers(std::string_view modelType);
/// Its own code reads this layer's `.weight` while loading, and a packed layer has none.
bool readsWeight(std::string_view modelType, std::string_view layerPath);

} // namespace ingot::architectures
