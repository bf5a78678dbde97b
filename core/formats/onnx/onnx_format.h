#pragma once

#include "core/formats/reader.h"
#include "core/formats/writer.h"

namespace ingot {

const Reader& onnxReader();
const Writer& onnxWriter();

} // namespace ingot
