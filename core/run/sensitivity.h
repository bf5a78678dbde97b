#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// For each tensor, about the KL divergence that tuning it leaves, for each unit of squared error that plain rounding
/// would leave beside its squared values; 0 for one that is no Linear layer or embedding.
/// Empty for a family without a backward pass.
/// It runs the model forwards and backwards on the calibration text. Begins a stage of the Job. Throws Error.
std::vector<double> measureSensitivities(const CheckpointPtr& model, const fs::path& text);

} // namespace ingot
