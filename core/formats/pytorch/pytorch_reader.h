#pragma once

#include "core/formats/reader.h"

namespace ingot {

/// What `torch.save` and TorchScript write. Nothing in a file is run.
const Reader& pytorchReader();

} // namespace ingot
