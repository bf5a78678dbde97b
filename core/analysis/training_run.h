#pragma once

#include "core/io/input_file.h"

namespace ingot {

/// A model that a training run saved.
struct RunCheckpoint {
    fs::path path;
    /// What the trainer last logged up to its step; NaN for nothing.
    double trainingLoss = std::numeric_limits<double>::quiet_NaN();
    double evaluationLoss = std::numeric_limits<double>::quiet_NaN();
};

/// The models of the run that the one at this path belongs to, the latest first: the finished one, if the run's folder
/// holds it, and then the checkpoints. Empty if it belongs to none.
std::vector<RunCheckpoint> trainingRunOf(const fs::path& model);

/// The latest checkpoint, if this is the folder of a run with no finished model; otherwise the path itself.
fs::path latestOfRun(const fs::path& path);

} // namespace ingot
