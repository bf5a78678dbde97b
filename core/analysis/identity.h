#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// What a model says of itself, in its config or its metadata. A figure is 0 where it says nothing.
struct Identity {
    std::string family; ///< "llama", "UNet2DConditionModel"; may be empty.
    std::uint64_t layers = 0;
    std::uint64_t width = 0;
    std::uint64_t heads = 0;
    std::uint64_t keyValueHeads = 0;
    std::uint64_t experts = 0;
    std::uint64_t context = 0;
    std::uint64_t vocabulary = 0;
    /// The 16-bit keys and values that a decoder keeps for each token, if every layer attends to all of them.
    std::uint64_t cachePerToken = 0;

    std::string baseModel; ///< For an adapter that names one.
    std::string rank;      ///< For an adapter: "16", or "4 to 64".

    bool isDenoiser = false;
    std::vector<std::string> parts; ///< Of an image model that has several.
    std::string runtime;            ///< What loads it as it is; empty where its files do not tell.

    /// These and the next are the model's own: in a training checkpoint, those of its likeliest set of weights.
    std::uint64_t parameters = 0;
    std::uint64_t bytes = 0;
    bool hasOneType = false;
    std::string mainType; ///< The type label of the most parameters.
    double bitsPerWeight = 0;

    /// The context that people most often run it with.
    [[nodiscard]] std::uint64_t usualContext() const { return context > 0 && context < 8192 ? context : 8192; }
};

/// From headers alone.
Identity identify(const CheckpointPtr& checkpoint);

/// The small files beside the weights that people read, by name: configs and the chat template.
Metadata readNotesBeside(const Checkpoint& checkpoint);

} // namespace ingot
