#pragma once

#include "core/model/checkpoint.h"

namespace ingot {

/// Saves a tensor's logical values as .npy. A type that NumPy lacks widens exactly.
/// As in an export, the file appears whole or not at all, and never replaces one that `checkpoint` reads.
void saveNpy(const Checkpoint& checkpoint, const Tensor& tensor, const fs::path& destination, bool replace);

/// Saves the table of tensors as CSV, in the same way.
void saveCsv(const Checkpoint& checkpoint, const fs::path& destination, bool replace);

} // namespace ingot
