#pragma once

#include "core/family/image_names.h"

/// The different names that one layer has in checkpoints and in adapters.
namespace ingot::family {

/// The names that a tensor may have in a file, given its name in a loaded transformers model. That name is the first.
std::vector<std::string> storedNamesOf(std::string_view name, std::string_view modelType);

/// A layer of an image pipeline. kohya's scripts write a path's dots as underscores, so every path here has them so.
struct ImageLayer {
    int part = 0; ///< 0 for the denoiser, and else the number of a text encoder.
    std::string path;

    auto operator<=>(const ImageLayer&) const = default;
};

ImageLayer imageLayerInModel(std::string_view module);
ImageLayer imageLayerInAdapter(std::string_view module);

/// What the path may be in the other naming of a UNet: diffusers' for Stability's, and Stability's for diffusers'.
std::vector<std::string> otherUnetPaths(std::string_view path, int resnetsPerLevel);

/// The layers of Flux, Wan and OpenCLIP that have the path on either side. Of several parts, the first three are
/// square.
std::vector<SplitLayer> splitLayersWith(std::string_view path);

} // namespace ingot::family
