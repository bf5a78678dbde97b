#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// Whether the path opens as an adapter. It reads headers only, and throws no Error.
bool isAdapter(const fs::path& path);

/// The model with each adapter merged in turn, at its strength. Returns the source if there are none.
/// Throws Error, and merges nothing, unless every tensor of every adapter has its place in the model.
CheckpointPtr mergeAdapters(const CheckpointPtr& source, std::span<const std::pair<fs::path, double>> adapters);

} // namespace ingot
