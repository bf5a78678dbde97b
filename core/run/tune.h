#pragma once

#include "core/targets/target.h"

namespace ingot {

/// A model that was run on a text to choose its weights' scales and codes. Those are kept on disk while it lives.
struct Tuned {
    /// The model with its columns balanced into the norms and rows before them. It computes what it did before.
    CheckpointPtr balanced;
    /// By id. A weight that the text told nothing about is missing, and gets the ordinary search.
    std::map<std::size_t, Tensor> weights;
};

bool isTuned(const Decision& decision);

/// Tunes the weights whose decisions ask for it. An empty path means the built-in text. Begins a stage of the Job.
/// Throws Error if the model cannot be run.
Tuned tune(const CheckpointPtr& model, std::span<const Decision> decisions, const Target::Quantize& quantize,
           const fs::path& text);

/// About how long that takes here on the built-in text, from the speed of a small matrix product.
double secondsToTune(const Checkpoint& model);
/// The same for a mix that fits a size: finding where the bits matter takes as long again.
inline double secondsToTuneMix(const Checkpoint& model) {
    return 2 * secondsToTune(model);
}

} // namespace ingot
