#pragma once

#include "core/formats/reader.h"
#include "core/formats/writer.h"

namespace ingot {

const Reader& safetensorsReader();
const Writer& safetensorsWriter();

} // namespace ingot
