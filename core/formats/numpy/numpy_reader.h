#pragma once

#include "core/formats/reader.h"

namespace ingot {

/// One array in a `.npy` file, or several in a `.npz`.
const Reader& numpyReader();

} // namespace ingot
