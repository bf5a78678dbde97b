#pragma once

#include "core/formats/reader.h"
#include "core/formats/writer.h"

namespace ingot {

const Reader& ggufReader();
const Writer& ggufWriter();

} // namespace ingot
