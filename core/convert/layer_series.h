#pragma once

#include "core/model/tensor.h"

namespace ingot {

/// The same tensor in every layer. A tensor's layer is the first number that is a component of its name or, in a
/// convolutional network, the place of its block among those of all stages.
struct LayerSeries {
    struct Member {
        std::uint32_t layer = 0;
        std::size_t tensor = 0;
    };

    std::string glob;
    std::string name; ///< What follows the layer's number or, where that is not enough to tell, the glob.
    std::uint64_t bytes = 0;
    std::vector<Member> members; ///< By layer. Experts make several for one layer.
};

/// Those that span at least two layers, most bytes first.
std::vector<LayerSeries> seriesByLayer(std::span<const Tensor> tensors);

} // namespace ingot
